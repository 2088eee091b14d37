// Package httpsend is the HTTP client that the built-in sinks share.
package httpsend

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
)

const (
	// DefaultTimeout bounds one request, its answer included.
	DefaultTimeout = 15 * time.Second
	// Parallel is how many connections a client keeps open. It allows 640 events a second to a receiver that takes 50 ms.
	Parallel = 32

	maxAnswerBytes = 1 << 20
)

// Client follows no redirect, and keeps URLs, which may be secret, out of its errors.
type Client struct {
	timeout time.Duration
	tls     *config.TLSSource

	mu        sync.Mutex
	builtFor  *tls.Config
	transport *http.Transport
}

// New vets the block's "timeout" and "tls" settings.
func New(block *config.Block, timeout time.Duration, files config.TLS) *Client {
	if timeout <= 0 {
		block.Errorf("timeout", "must be more than 0s")
	}
	return &Client{timeout: timeout, tls: block.TLS(files)}
}

// Answer is a response with its body read.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Post sends body to target.
func (c *Client) Post(ctx context.Context, target string, header http.Header, body []byte) (Answer, error) {
	request, err := NewRequest(ctx, http.MethodPost, target, header, body)
	if err != nil {
		return Answer{}, err
	}
	return c.Do(request)
}

// NewRequest keeps target out of its errors.
func NewRequest(ctx context.Context, method, target string, header http.Header, body []byte) (*http.Request, error) {
	if err := config.CheckURL(target); err != nil {
		return nil, &sinks.Error{Class: sinks.FixSetup, Err: fmt.Errorf("the URL %w", err)}
	}
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL
	}
	request.Header = header
	if host := header.Get("Host"); host != "" {
		request.Host = host
	}
	return request, nil
}

// Do makes one request. Its error is about getting an answer, not about the status.
func (c *Client) Do(request *http.Request) (Answer, error) { return c.Stream(request, nil) }

// Stream is Do for an answer of any size. It hands the body of a 2xx to read, unless that is nil.
func (c *Client) Stream(request *http.Request, read func(io.Reader) error) (Answer, error) {
	transport, err := c.currentTransport()
	if err != nil {
		return Answer{}, &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	if request.UserAgent() == "" {
		request.Header.Set("User-Agent", "jobherald")
	}
	client := http.Client{
		Transport: transport,
		Timeout:   c.timeout,
		// Following one would turn the POST into a GET, whose 200 looks like success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, c.transportFailure(err)
	}
	defer response.Body.Close()
	if read != nil && response.StatusCode/100 == 2 {
		return Answer{Status: response.StatusCode, Header: response.Header}, read(response.Body)
	}
	// The status has been given; a body that breaks off does not take it back.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return Answer{response.StatusCode, response.Header, body}, nil
}

// TLSConfig is for a connection that the caller makes itself. It is nil for the system's defaults.
func (c *Client) TLSConfig() (*tls.Config, error) {
	tlsConfig, err := c.tls.Config()
	return tlsConfig.Clone(), err
}

func (c *Client) currentTransport() (*http.Transport, error) {
	tlsConfig, err := c.tls.Config()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.transport == nil || tlsConfig != c.builtFor {
		if c.transport != nil {
			c.transport.CloseIdleConnections()
		}
		c.builtFor = tlsConfig
		c.transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     tlsConfig.Clone(),
			TLSHandshakeTimeout: c.timeout,
			ForceAttemptHTTP2:   true,
			// Without pings, every retry would go down the same dead connection.
			HTTP2:               &http.HTTP2Config{SendPingTimeout: c.timeout},
			MaxIdleConnsPerHost: Parallel,
			IdleConnTimeout:     time.Minute,
		}
	}
	return c.transport, nil
}

// Close ends the idle connections.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
	return nil
}
