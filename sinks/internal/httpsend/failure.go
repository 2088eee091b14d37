package httpsend

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/tlsfault"
)

// Failure classifies the status, and is nil for a 2xx. It leaves the body out,
// because servers echo requests, credentials included.
func (a Answer) Failure() *sinks.Error {
	class, advice := sinks.FixSetup, "check the URL and the credentials"
	switch status := a.Status; {
	case status/100 == 2:
		return nil
	case status/100 == 3:
		advice = "redirects are not followed, so configure the final URL"
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusTooEarly, status == http.StatusTooManyRequests:
		class, advice = sinks.TryLater, ""
	case status == http.StatusBadRequest, status == http.StatusConflict,
		status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		class, advice = sinks.Rejected, ""
	}
	text := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", a.Status, http.StatusText(a.Status)))
	if advice != "" {
		text += "; " + advice
	}
	return &sinks.Error{Class: class, RetryAfter: a.RetryAfter(), Err: errors.New(text)}
}

// RetryAfter reads the header of that name, in seconds or as a date. It is 0 if there is none.
func (a Answer) RetryAfter() time.Duration {
	value := a.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil {
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

func (c *Client) transportFailure(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
		if urlErr.Timeout() {
			return fmt.Errorf("timed out: no answer within %s", c.timeout)
		}
	}
	if errors.Is(err, io.EOF) {
		return errors.New("the server closed the connection without an answer")
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	return tlsfault.Classify(err)
}
