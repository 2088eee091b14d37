package api

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

// checkParameters refuses what would otherwise be passed over. A mistyped filter would give more than was asked for.
func checkParameters(ctx huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(ctx)
	refusal := checkQuery(r.URL.RawQuery, ctx.Operation().Parameters)
	if !isText(r.URL.Path) {
		refusal = badParameter("path", "it must be UTF-8 text without control characters")
	}
	if refusal != nil {
		write(w, refusal)
		return
	}
	next(ctx)
}

func checkQuery(raw string, parameters []*huma.Param) *problem {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return badParameter("query", "%v", err)
	}
	isList := map[string]bool{}
	for _, parameter := range parameters {
		if parameter.In == "query" {
			isList[parameter.Name] = parameter.Schema.Type == huma.TypeArray
		}
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		mayRepeat, isKnown := isList[name]
		switch {
		case !isKnown:
			return badParameter(name, "there is no such parameter; this route takes %s", cmp.Or(strings.Join(slices.Sorted(maps.Keys(isList)), ", "), "none"))
		case len(query[name]) > 1 && !mayRepeat:
			return badParameter(name, "give it once")
		case !isText(strings.Join(query[name], " ")):
			return badParameter(name, "it must be UTF-8 text without control characters")
		}
	}
	return nil
}

func isText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// Paging is exported, like the other parts of an input, because huma fills in only exported fields.
type Paging struct {
	Limit  pageSize `query:"limit" doc:"How many items a page has at most: 100 by default. A page also ends at 4 MiB of events."`
	Cursor string   `query:"cursor" doc:"For a further page, repeat the request with the next of the page before. A cursor is encrypted, and works on every replica."`
}

type pageSize string

// Schema implements [huma.SchemaProvider].
func (pageSize) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeInteger, Minimum: new(1.0), Maximum: new(float64(store.MaxLimit))}
}

func (p Paging) parse() (store.Page, error) {
	limit, err := strconv.Atoi(cmp.Or(string(p.Limit), strconv.Itoa(store.DefaultLimit)))
	isInRange := limit >= 1 && limit <= store.MaxLimit
	if err != nil || !isInRange {
		return store.Page{}, badParameter("limit", "%q is not a number from 1 to %d", p.Limit, store.MaxLimit)
	}
	return store.Page{Limit: limit, Cursor: store.Cursor(p.Cursor)}, nil
}

// Place chooses a cluster and a namespace.
type Place struct {
	Cluster   string `query:"cluster" doc:"One cluster, by the name that it has in jobherald's config."`
	Namespace string `query:"namespace" doc:"One namespace. With a token of the cluster, it spares jobherald asking about each of the others."`
}

func (p Place) check() error {
	return cmp.Or(checkLabel("cluster", p.Cluster), checkLabel("namespace", p.Namespace))
}

func checkLabel(parameter, name string) error {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		return badParameter(parameter, "%q is no such name; give one, in lower-case letters, digits and inner hyphens", name)
	}
	return nil
}

// Filters choose runs, or their events.
type Filters struct {
	Place
	Series   string   `query:"series" doc:"The series' name, such as that of a CronJob."`
	Kind     string   `query:"kind" doc:"The series' kind, such as CronJob."`
	Name     string   `query:"name" doc:"The Job's name."`
	Outcome  []string `query:"outcome,explode" doc:"Any of succeeded, failed, aborted, unknown and unfinished. Put commas between them, or repeat the parameter."`
	Selector string   `query:"selector" doc:"A label selector as for kubectl -l, of up to 10 requirements and 100 values. It is compared with the labels at the Job's first event."`
	Since    string   `query:"since" doc:"A time such as 2026-03-01T02:00:00Z, a date in UTC, or a duration before now such as 12h. A run counts if it was unfinished at that time or later, and an event by its own time. It is inclusive."`
	Until    string   `query:"until" doc:"The upper bound, written like since. A run counts if it was created before it. It is exclusive."`
}

var outcomes = []event.Outcome{event.OutcomeSucceeded, event.OutcomeFailed, event.OutcomeAborted, event.OutcomeUnknown, event.OutcomeUnfinished}

func (f Filters) parse() (store.Filter, error) {
	filter := store.Filter{Cluster: f.Cluster, Namespace: f.Namespace, Series: f.Series, Name: f.Name}
	var kindErr, outcomeErr, sinceErr, untilErr error
	filter.Kind, kindErr = parseKind(f.Kind)
	filter.Outcomes, outcomeErr = parseList("outcome", f.Outcome, oneOf(outcomes))
	filter.Since, sinceErr = parseTime("since", f.Since)
	filter.Until, untilErr = parseTime("until", f.Until)
	if err := cmp.Or(f.check(), kindErr, outcomeErr, sinceErr, untilErr); err != nil {
		return filter, err
	}
	if !filter.Until.IsZero() && filter.Until.Before(filter.Since) {
		return filter, badParameter("until", "it is before since, so nothing could fit")
	}
	if f.Selector == "" {
		return filter, nil
	}
	var err error
	filter.Selector, err = parseSelector(f.Selector)
	return filter, err
}

var builtInKinds = []event.SeriesKind{
	event.SeriesCronJob, event.SeriesJobSet, event.SeriesScaledJob, event.SeriesHook, event.SeriesNamed, event.SeriesGenerated, event.SeriesJob,
}

// parseKind takes a built-in kind in any case. Those of workloads are not known here.
func parseKind(text string) (event.SeriesKind, error) {
	if kind, err := oneOf(builtInKinds)(event.SeriesKind(text)); err == nil {
		return kind, nil
	}
	if text != "" && !config.IsKindName(text) {
		return "", badParameter("kind", "must be spelled as a series has it, such as CronJob, Generated or Workflow")
	}
	return event.SeriesKind(text), nil
}

// Each requirement is a subquery, and PostgreSQL's time to plan grows much faster than their number.
const maxRequirements, maxSelectorValues = 10, 100

func parseSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, badParameter("selector", "%q is not a label selector; write it like team=billing,tier!=test (%v)", text, err)
	}
	requirements, _ := selector.Requirements()
	values := 0
	for _, r := range requirements {
		values += len(r.ValuesUnsorted())
	}
	switch {
	case len(requirements) > maxRequirements:
		return nil, badParameter("selector", "it may have %d requirements at most, and has %d", maxRequirements, len(requirements))
	case values > maxSelectorValues:
		return nil, badParameter("selector", "it may have %d values at most, and has %d", maxSelectorValues, values)
	}
	return selector, nil
}

// parseList takes both a=x&a=y and a=x,y.
func parseList[T ~string](parameter string, given []string, parse func(T) (T, error)) (values []T, err error) {
	for word := range strings.FieldsFuncSeq(strings.Join(given, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		value, err := parse(T(word))
		if err != nil {
			return nil, badParameter(parameter, "%v", err)
		}
		if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values, nil
}

func oneOf[T ~string](known []T) func(T) (T, error) {
	return func(given T) (T, error) {
		var words []string
		for _, value := range known {
			if strings.EqualFold(string(value), string(given)) {
				return value, nil
			}
			words = append(words, string(value))
		}
		return given, errors.New(strconv.Quote(string(given)) + " is none of " + strings.Join(words, ", "))
	}
}

func parseTime(parameter, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, err := config.ParseTime(text, time.Now())
	if err != nil {
		return at, badParameter(parameter, "%q %v", text, err)
	}
	return at, nil
}

func mapItems[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
