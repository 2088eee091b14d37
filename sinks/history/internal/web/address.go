package web

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// parameters are all that any screen reads. Others, such as those that a mail program adds, are passed over.
var parameters = []string{"q", "cluster", "namespace", "series", "kind", "state", "outcome", "cause", "period", "until", "page", "cursor"}

const maxParameter = 1000

// badAddress is a sentence that says what is wrong with the URL.
type badAddress string

func (b badAddress) Error() string { return string(b) }

func (v *visit) checkAddress() error {
	isPlain := func(text string) bool { return len(text) <= maxParameter && text == event.PlainText(text) }
	if !isPlain(v.request.URL.Path) {
		return badAddress("Its path is too long, or holds a character that no name has.")
	}
	maps.DeleteFunc(v.query, func(name string, values []string) bool { return !slices.Contains(parameters, name) || values[0] == "" })
	for name, values := range v.query {
		if !isPlain(values[0]) {
			return badAddress(fmt.Sprintf("Its parameter %s is too long, or holds a character that no name has.", name))
		}
		v.query[name] = values[:1]
	}
	return nil
}

// anchor is a link, which may be one of several to choose from.
type anchor struct {
	Text, URL string
	IsCurrent bool
}

// link takes a path that is escaped already.
func (s *site) link(path string, query url.Values) string {
	if len(query) == 0 {
		return s.Prefix + path
	}
	return s.Prefix + path + "?" + query.Encode()
}

// here links to the first page of the same screen, with some parameters changed. An empty value removes one.
func (v *visit) here(namesAndValues ...string) string {
	query := maps.Clone(v.query)
	query.Del("cursor")
	query.Del("page")
	for pair := range slices.Chunk(namesAndValues, 2) {
		query.Set(pair[0], pair[1])
		if pair[1] == "" {
			query.Del(pair[0])
		}
	}
	return v.link(v.request.URL.EscapedPath(), query)
}

// chosen has those of the parameters that the URL has.
func (v *visit) chosen(names ...string) url.Values {
	query := url.Values{}
	for _, name := range names {
		if v.query.Has(name) {
			query[name] = v.query[name]
		}
	}
	return query
}

// runURL and seriesURL carry the choice of a namespace along, for the way back.
func (v *visit) runURL(uid string) string {
	return v.link("/runs/"+url.PathEscape(uid), v.chosen("namespace"))
}

func (v *visit) seriesURL(key store.SeriesKey) string {
	query := v.chosen("namespace")
	query["cluster"], query["kind"] = []string{key.Cluster}, []string{string(key.Kind)}
	return v.link("/series/"+url.PathEscape(key.Namespace)+"/"+url.PathEscape(key.Name), query)
}

// idOf lets the script follow an element when the order changes.
func idOf(parts ...string) string {
	hash := fnv.New64a()
	hash.Write([]byte(strings.Join(parts, "\x00")))
	return strconv.FormatUint(hash.Sum64(), 36)
}

// seriesName is how a list names a series.
type seriesName struct {
	ID, URL, Namespace, Name string
	// Cluster is empty where there is only one.
	Cluster string
	// Kind is empty unless another series on the screen has the name.
	Kind string
}

func (v *visit) nameOf(key store.SeriesKey) seriesName {
	name := seriesName{
		ID: idOf(key.Cluster, key.Namespace, key.Name, string(key.Kind)), URL: v.seriesURL(key),
		Namespace: message.Line(key.Namespace, maxName), Name: message.Line(key.Name, maxName), Cluster: v.clusterTag(key.Cluster),
	}
	if v.twins[store.SeriesKey{Cluster: key.Cluster, Namespace: key.Namespace, Name: key.Name}] > 1 {
		name.Kind = message.Line(string(key.Kind), maxName)
	}
	return name
}

// clusterTag is empty where there is only one cluster.
func (v *visit) clusterTag(cluster string) string {
	if len(v.clusters) > 1 {
		return message.Line(cluster, maxName)
	}
	return ""
}

// willName is told once of each series on the screen, before any is named.
func (v *visit) willName(key store.SeriesKey) {
	key.Kind = ""
	v.twins[key]++
}

type pager struct {
	Position       string
	Previous, Next *anchor
}

// cursorPager cannot go back by one, because a cursor only leads on. The browser's own button does that.
func (v *visit) cursorPager(next store.Cursor, first, further string) (p pager) {
	if v.query.Has("cursor") {
		p.Previous = &anchor{Text: first, URL: v.here()}
	}
	if next != "" {
		p.Next = &anchor{Text: further, URL: v.here("cursor", string(next))}
	}
	return p
}

type period struct {
	name, text string
	length     time.Duration
}

// choosePeriod returns the length of the one that the URL names, and a link to each.
func (v *visit) choosePeriod(periods []period, usual string) (length time.Duration, links []anchor, err error) {
	chosen := cmp.Or(v.query.Get("period"), usual)
	var names []string
	for _, p := range periods {
		if p.name == chosen {
			length = p.length
		}
		names = append(names, p.name)
		links = append(links, anchor{Text: p.text, URL: v.here("period", p.name), IsCurrent: p.name == chosen})
	}
	if length == 0 {
		return 0, nil, badAddress("Its period must be one of " + strings.Join(names, ", ") + ".")
	}
	return length, links, nil
}
