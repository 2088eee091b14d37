package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/jobherald/jobherald/config/clock"
)

const heartbeatTime = 10 * time.Second

// sendHeartbeats requests the heartbeat's address while this leader has no failing watch and can save its state.
// The sinks have no say: their failure is no loss, and has alerts of its own.
func (c *committer) sendHeartbeats(ctx context.Context) {
	settings, wasFailing := c.Config.Heartbeat, false
	if settings.URL.IsZero() && settings.URLFile == "" {
		return
	}
	for ctx.Err() == nil {
		if len(c.problems()) == 0 {
			err := c.ping(ctx)
			if ctx.Err() != nil {
				return
			}
			c.Metrics.Heartbeat(err)
			if err != nil && !wasFailing {
				c.Log.Warn("the heartbeat does not get through", "err", err)
			}
			wasFailing = err != nil
		}
		clock.Sleep(ctx, settings.Interval)
	}
}

func (c *committer) ping(ctx context.Context) error {
	target, err := c.Config.Heartbeat.Target()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return errors.Unwrap(err)
	}
	// A redirect to a login page would pass for success.
	client := http.Client{Timeout: heartbeatTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // without the address, which is a secret
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the monitor answered %d", response.StatusCode)
	}
	return nil
}
