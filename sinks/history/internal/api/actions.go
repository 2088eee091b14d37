package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/jobherald/jobherald/sinks/history/internal/actions"
	"github.com/jobherald/jobherald/watcher/event"
)

const maxBodyBytes = 16 << 10

type actionInput struct {
	ID string `path:"id" doc:"The id of an open alert."`
}

type commentBody struct {
	Comment string `json:"comment,omitempty" maxLength:"300" doc:"A note for the others, which the sinks and the page show."`
}

type silenceBody struct {
	Comment string `json:"comment,omitempty" maxLength:"300" doc:"Why, for whoever sees the silence."`
	For     string `json:"for" doc:"How long it lasts, such as 2h or 1d."`
}

func (s *server) addActions(api huma.API) {
	schemas := api.OpenAPI().Components.Schemas
	asJSON := func(schema *huma.Schema) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{"application/json": {Schema: schema}}
	}
	for _, route := range []struct {
		verb        event.Verb
		id, summary string
		body        *huma.Schema
	}{
		{event.VerbAcknowledge, "acknowledgeAlert", "Say that you are looking into an alert", schemaOf[commentBody](schemas)},
		{event.VerbSilence, "silenceAlert", "Keep the sinks for people quiet about an alert's series for a while", schemaOf[silenceBody](schemas)},
		{event.VerbResolve, "resolveAlert", "End an alert in every sink", schemaOf[commentBody](schemas)},
	} {
		op := operation(huma.Operation{
			OperationID: route.id, Method: http.MethodPost, Path: "/alerts/{id}/" + string(route.verb), Summary: route.summary,
			Description: "It needs a token with write, or one of the cluster's that may patch Jobs in the alert's namespace.",
			Responses: map[string]*huma.Response{
				"200": {Description: "It is in force. This is the alert as it is now, or as it was before its end.", Content: asJSON(schemaOf[openAlert](schemas))},
				"202": {
					Description: "It is saved, but had not taken effect after 5 s. Either no replica leads, and the next leader applies it, or the trouble has changed meanwhile. Read the alert again.",
					Content:     asJSON(schemaOf[openAlert](schemas)),
				},
				"409": {Ref: "#/components/responses/409"},
			},
		})
		huma.Register(api, op, func(_ context.Context, input *actionInput) (*huma.StreamResponse, error) {
			return &huma.StreamResponse{Body: func(ctx huma.Context) {
				r, w := humago.Unwrap(ctx)
				if err := s.serveAction(w, r, actions.Request{Verb: route.verb, AlertID: input.ID}); err != nil {
					write(w, s.problemOf(r.Context(), err))
				}
			}}, nil
		})
		// huma would want a Content-Type, which curl -d gets wrong, so it is told of the body only for the document.
		api.OpenAPI().Paths[op.Path].Post.RequestBody = &huma.RequestBody{Required: route.verb == event.VerbSilence, Content: asJSON(route.body)}
	}
}

// serveAction returns an error only before it has written anything.
func (s *server) serveAction(w http.ResponseWriter, r *http.Request, request actions.Request) error {
	body, err := readBody(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		return err
	}
	request.Comment, request.For = body.Comment, body.For
	result, err := s.Actions.Do(r.Context(), callerOf(r.Context()), request)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	if !result.IsInForce {
		w.WriteHeader(http.StatusAccepted)
	}
	_ = json.NewEncoder(w).Encode(alertOf(result.Series)) // the caller has left
	return nil
}

// readBody takes no body for an empty object. It is strict, because a mistyped key would lose its value.
func readBody(from io.Reader) (body silenceBody, err error) {
	decoder := json.NewDecoder(from)
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&body); err == nil && decoder.More() {
		err = errors.New("more follows its end")
	}
	if _, isTooLong := errors.AsType[*http.MaxBytesError](err); isTooLong {
		return body, badParameter("body", "it may have %d bytes at most", maxBodyBytes)
	}
	if wrongType, isWrong := errors.AsType[*json.UnmarshalTypeError](err); isWrong {
		err = fmt.Errorf("%s may not be a %s", strconv.Quote(wrongType.Field), wrongType.Value)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return body, badParameter("body", `write it like {"comment": "the database is full"}, and for a silence with "for": "2h" (%.200v)`, err)
	}
	return body, nil
}
