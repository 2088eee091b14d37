package alertmanager

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
)

const (
	alertsPath       = "/api/v2/alerts"
	maxAlertsPerPost = 500
	maxRetryAfter    = maxRenewEvery
)

// replicas posts to each Alertmanager of a cluster, since they do not pass alerts on to each other.
type replicas struct {
	*httpsend.Client
	each  []*replica
	token *config.SecretSource
	log   *slog.Logger
	block *config.Block
}

type replica struct {
	url *config.SecretSource
	// failure is that of the last post, and pausedUntil what it asked for with Retry-After.
	failure     error
	pausedUntil time.Time
}

func newReplicas(block *config.Block, cfg *settings, log *slog.Logger) *replicas {
	r := &replicas{Client: httpsend.New(block, cfg.Timeout, cfg.TLS), token: block.Secret("token", cfg.Token, cfg.TokenFile, nil), log: log, block: block}
	for _, address := range cfg.URLs {
		r.each = append(r.each, &replica{url: block.Secret("urls", address, "", config.CheckURL)})
	}
	for _, file := range cfg.URLsFile {
		r.each = append(r.each, &replica{url: block.Secret("urls", config.Secret{}, file, config.CheckURL)})
	}
	if len(r.each) == 0 {
		block.Errorf("urls", "is missing; list every replica, as in [http://alertmanager-0:9093, http://alertmanager-1:9093]")
	}
	return r
}

// post returns how many replicas took all the alerts, and the errors of the others. It logs when one begins or ends to fail,
// which the dispatcher does not see while another works. Calls must not overlap.
func (r *replicas) post(ctx context.Context, alerts []postable) (taken int, err error) {
	if len(alerts) == 0 {
		return len(r.each), nil
	}
	errs := r.postToEach(ctx, alerts)
	for i, to := range r.each {
		switch {
		case ctx.Err() != nil:
		case errs[i] != nil && to.failure == nil:
			r.log.Warn("an Alertmanager does not take alerts; the open ones are posted again at each renewal", "err", r.block.Redact(errs[i].Error()))
		case errs[i] == nil && to.failure != nil:
			r.log.Info("an Alertmanager takes alerts again", "replica", i+1)
		}
		to.failure = errs[i]
		if errs[i] == nil {
			taken++
		}
	}
	return taken, errors.Join(errs...)
}

func (r *replicas) postToEach(ctx context.Context, alerts []postable) []error {
	errs := make([]error, len(r.each))
	var posting sync.WaitGroup
	for i, to := range r.each {
		posting.Go(func() {
			if time.Now().Before(to.pausedUntil) && len(r.each) > 1 { // the dispatcher pauses, and lifts the pause of, an only one
				errs[i] = to.failure
				return
			}
			for some := range slices.Chunk(alerts, maxAlertsPerPost) {
				if err := r.postTo(ctx, to, some); err != nil {
					errs[i] = fmt.Errorf("replica %d of %d: %w", i+1, len(r.each), err)
					return
				}
			}
		})
	}
	posting.Wait()
	return errs
}

func (r *replicas) postTo(ctx context.Context, to *replica, alerts []postable) error {
	address, urlErr := to.url.Value()
	token, tokenErr := r.token.Value()
	if err := errors.Join(urlErr, tokenErr); err != nil {
		return &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	body, err := json.Marshal(alerts)
	if err != nil {
		return &sinks.Error{Class: sinks.Rejected, Err: err}
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	// Post refuses the empty address that a bad one gives.
	address, _ = url.JoinPath(strings.TrimSuffix(address, alertsPath), alertsPath)
	answer, err := r.Post(ctx, address, header, body)
	if err != nil {
		return err
	}
	if failure := answer.Failure(); failure != nil {
		to.pausedUntil = time.Now().Add(min(failure.RetryAfter, maxRetryAfter))
		return failure
	}
	return nil
}
