package alertmanager

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
)

const (
	alertsPath       = "/api/v2/alerts"
	maxAlertsPerPost = 500
)

// endpoint is the API of one replica.
type endpoint struct {
	// name stands for the URL, which may be secret.
	name       string
	client     *httpsend.Client
	url, token *config.SecretSource
}

func newEndpoints(block *config.Block, cfg *settings, client *httpsend.Client) (endpoints []endpoint) {
	var urls []*config.SecretSource
	for _, address := range cfg.URLs {
		urls = append(urls, block.Secret("urls", address, "", config.CheckURL))
	}
	for _, file := range cfg.URLsFile {
		urls = append(urls, block.Secret("urls", config.Secret{}, file, config.CheckURL))
	}
	if len(urls) == 0 {
		block.Errorf("urls", "is missing; list every replica, as in [http://alertmanager-0:9093, http://alertmanager-1:9093]")
	}
	token := block.Secret("token", cfg.Token, cfg.TokenFile, nil)
	for i, address := range urls {
		endpoints = append(endpoints, endpoint{fmt.Sprintf("replica %d of %d", i+1, len(urls)), client, address, token})
	}
	return endpoints
}

// post returns nil once the replica has all the alerts.
func (e endpoint) post(ctx context.Context, alerts []*postable) *sinks.Error {
	for some := range slices.Chunk(alerts, maxAlertsPerPost) {
		body, _ := json.Marshal(some) // text, and times of the present
		if failure := e.call(ctx, http.MethodPost, alertsPath, body, nil); failure != nil {
			return failure
		}
	}
	return nil
}

// call makes one request, and hands a good answer to read unless that is nil.
func (e endpoint) call(ctx context.Context, method, path string, body []byte, read func(io.Reader) error) *sinks.Error {
	err := e.request(ctx, method, path, body, read)
	if err == nil {
		return nil
	}
	failure := &sinks.Error{Err: fmt.Errorf("%s: %w", e.name, err)}
	if known, ok := errors.AsType[*sinks.Error](err); ok {
		failure.Class, failure.RetryAfter = known.Class, known.RetryAfter
	}
	return failure
}

func (e endpoint) request(ctx context.Context, method, path string, body []byte, read func(io.Reader) error) error {
	address, urlErr := e.url.Value()
	token, tokenErr := e.token.Value()
	if err := errors.Join(urlErr, tokenErr); err != nil {
		return &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	// NewRequest refuses the empty address that a bad one gives.
	address, _ = url.JoinPath(strings.TrimSuffix(address, alertsPath), path)
	request, err := httpsend.NewRequest(ctx, method, address, header, body)
	if err != nil {
		return err
	}
	answer, err := e.client.Stream(request, read)
	if err != nil {
		return err
	}
	if failure := answer.Failure(); failure != nil {
		return failure
	}
	return nil
}

// joinFailures passes over nil. Its class is Rejected only if all are, and it asks for no pause: that is each replica's own.
func joinFailures(failures []*sinks.Error) error {
	var texts []string
	var classes []sinks.Class
	for _, failure := range failures {
		if failure != nil {
			texts = append(texts, failure.Error())
			classes = append(classes, failure.Class)
		}
	}
	for _, class := range []sinks.Class{sinks.FixSetup, sinks.TryLater, sinks.Rejected} {
		if slices.Contains(classes, class) {
			return &sinks.Error{Class: class, Err: errors.New(strings.Join(texts, "; "))}
		}
	}
	return nil
}
