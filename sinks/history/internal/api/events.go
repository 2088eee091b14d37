package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

const eventStream = "text/event-stream"

const streamDescription = `With "Accept: ` + eventStream + `" the answer is a stream of server-sent events, in the order in which they were stored.
Each has a CloudEvent as its data, and a position as its id. The same position has another id each time, so tell events apart by the source and id inside them.
The stream opens with an id that has no data, and has a comment every 15 s. It starts with the next event, or with since it first replays the stored ones.
A since that is a duration counts only at the first start.`

type eventList struct {
	Items []storedEvent `json:"items" nullable:"false" doc:"The latest is first."`
	Next  string        `json:"next,omitempty" doc:"The cursor of the next page. Only the last page has none: a page of large items ends before its limit."`
}

func eventOf(e store.Event) storedEvent { return storedEvent{e.Body} }

type eventsInput struct {
	Filters
	Type []string `query:"type,explode" doc:"Any of the types, such as job.failed,job.lost."`
	Paging
	LastEventID string `header:"Last-Event-ID" doc:"The last id that a stream gave. The stream then gives every later event once, from any replica. cursor does the same."`
}

func (in *eventsInput) parse() (filter store.EventFilter, page store.Page, err error) {
	var filterErr, typeErr error
	filter.Filter, filterErr = in.Filters.parse()
	filter.Types, typeErr = parseList("type", in.Type, config.ParseEventType)
	page, err = in.Paging.parse()
	return filter, page, cmp.Or(filterErr, typeErr, err)
}

func (s *server) addEvents(api huma.API) {
	op := operation(huma.Operation{
		OperationID: "listEvents", Path: "/events", Summary: "List events, the latest first, or follow them",
		Description: streamDescription,
		Responses: map[string]*huma.Response{
			"200": {Description: "OK", Content: map[string]*huma.MediaType{
				"application/json": {Schema: schemaOf[eventList](api.OpenAPI().Components.Schemas)},
				eventStream:        {Schema: &huma.Schema{Type: huma.TypeString}},
			}},
		},
	})
	huma.Register(api, op, func(_ context.Context, input *eventsInput) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			r, w := humago.Unwrap(ctx)
			if err := s.serveEvents(w, r, input); err != nil {
				write(w, s.problemOf(r.Context(), err))
			}
		}}, nil
	})
}

// serveEvents returns an error only before it has written anything.
func (s *server) serveEvents(w http.ResponseWriter, r *http.Request, input *eventsInput) error {
	filter, page, err := input.parse()
	if err != nil {
		return err
	}
	if wantsStream(r) {
		position := cmp.Or(store.Cursor(input.LastEventID), page.Cursor)
		if isResuming := position != ""; isResuming && isDuration(input.Since) {
			filter.Since = time.Time{} // "5m ago" has moved on since the stream began, and would leave a gap
		}
		return s.newStream(filter, position).serve(r.Context(), w)
	}
	list, err := scoped(r.Context(), filter.Namespace, func(ctx context.Context, scope store.Scope) (store.List[store.Event], error) {
		return s.Store.Events(ctx, scope, filter, page)
	})
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(eventList{mapItems(list.Items, eventOf), string(list.Next)}) // the caller has left
	return nil
}

func wantsStream(r *http.Request) bool {
	accepted := strings.ToLower(strings.Join(r.Header.Values("Accept"), ","))
	return r.Method == http.MethodGet && strings.Contains(accepted, eventStream)
}

func isDuration(text string) bool {
	_, err := config.ParseDuration(text)
	return err == nil
}
