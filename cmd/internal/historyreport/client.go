// Package historyreport fetches and prints the runs of the history command, and finds those that are gone for wait.
//
// It may import event, clock, plural and, of cmd, only exit and termui.
package historyreport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/cmd/internal/exit"
)

// LocalServer is where `jobherald run --history` listens.
const LocalServer = "http://127.0.0.1:8081"

const (
	pageSize       = 500
	maxPageBytes   = 64 << 20
	requestTimeout = time.Minute
)

// Query says which runs to fetch, and from where.
type Query struct {
	Server, Token string
	Filters       url.Values
	// IsDefaultNamespace means that the user has not chosen the namespace among the filters.
	IsDefaultNamespace bool
	// Limit is 0 for all runs.
	Limit int
}

// page keeps each run as it came, so that -o json also has the fields of a newer server.
type page struct {
	Items []json.RawMessage `json:"items"`
	Next  string            `json:"next"`
}

// each calls take for every run, and reports whether the limit left some out.
func (q Query) each(ctx context.Context, take func(json.RawMessage) error) (hasMore bool, err error) {
	for cursor, taken := "", 0; ; {
		size := pageSize
		if q.Limit > 0 {
			size = min(size, q.Limit-taken)
		}
		got, err := q.fetch(ctx, cursor, size)
		if err != nil {
			return false, err
		}
		for _, run := range got.Items {
			if err := take(run); err != nil {
				return false, err
			}
		}
		cursor, taken = got.Next, taken+len(got.Items)
		isAtLimit := q.Limit > 0 && taken >= q.Limit
		if cursor == "" || isAtLimit {
			return cursor != "", nil
		}
	}
}

func (q Query) fetch(ctx context.Context, cursor string, size int) (got page, err error) {
	parameters := maps.Clone(q.Filters)
	parameters.Set("limit", strconv.Itoa(size))
	if cursor != "" {
		parameters.Set("cursor", cursor)
	}
	got, err = get[page](ctx, q, "runs", parameters)
	if err == nil && got.Items == nil {
		err = q.errNoAPI()
	}
	return got, err
}

// get reads one route under /api/v1/.
func get[T page | runList | runDetail | noticeList](ctx context.Context, q Query, route string, parameters url.Values) (got T, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	server := strings.TrimSuffix(strings.TrimRight(q.Server, "/"), "/api/v1")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server+"/api/v1/"+route+"?"+parameters.Encode(), nil)
	if err != nil {
		return got, exit.With(exit.Usage, err)
	}
	if q.Token != "" {
		request.Header.Set("Authorization", "Bearer "+q.Token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		advice := "check --server"
		if server == LocalServer {
			advice = "start one with `jobherald run --history FILE`, or name another with --server"
		}
		return got, exit.With(exit.Cluster, fmt.Errorf("cannot reach the API at %s: %w; %s", request.URL.Host, errors.Unwrap(err), advice))
	}
	defer response.Body.Close()
	body := json.NewDecoder(io.LimitReader(response.Body, maxPageBytes))
	if response.StatusCode != http.StatusOK {
		return got, q.refusal(response, body)
	}
	if body.Decode(&got) != nil {
		return got, q.errNoAPI()
	}
	return got, nil
}

func (q Query) errNoAPI() error {
	server, _ := url.Parse(q.Server) // a request has been made to it
	return exit.With(exit.Cluster, fmt.Errorf("%s did not answer with a list of runs; %s", server.Host, checkServer))
}

const checkServer = "check that --server names the address of api.listen"

func (q Query) refusal(response *http.Response, body *json.Decoder) error {
	var problem struct {
		Detail string `json:"detail"`
	}
	_ = body.Decode(&problem) // a proxy's answer has no detail
	switch {
	case response.StatusCode == http.StatusUnauthorized && q.Token == "":
		return exit.With(exit.Cluster, errors.New("the API needs a token; put one in JOBHERALD_TOKEN"))
	case response.StatusCode == http.StatusUnauthorized:
		return exit.With(exit.Cluster, errors.New("the API does not accept the token in JOBHERALD_TOKEN"))
	case problem.Detail == "":
		return exit.With(exit.Cluster, fmt.Errorf("%s answered %s; %s", response.Request.URL.Host, response.Status, checkServer))
	case response.StatusCode == http.StatusBadRequest, response.StatusCode == http.StatusRequestURITooLong:
		return exit.With(exit.Usage, errors.New(problem.Detail))
	}
	return exit.With(exit.Cluster, fmt.Errorf("the API answered %s: %s", response.Status, problem.Detail))
}
