package cluster

import (
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"
)

// StartProxy serves in front of the API server, and returns config as it leads through the proxy.
// Each request goes to handle, which may pass it on to forward.
func StartProxy(config *rest.Config, handle func(forward http.Handler, w http.ResponseWriter, r *http.Request)) (_ *rest.Config, stop func(), _ error) {
	target, err := url.Parse(config.Host)
	if err != nil {
		return nil, nil, err
	}
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(config))
	if err != nil {
		return nil, nil, err
	}
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	forward.FlushInterval, forward.ErrorLog = -1, quiet
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(forward, w, r) }))
	server.Config.ErrorLog = quiet
	server.StartTLS()

	config = rest.CopyConfig(config)
	config.Host, config.CAData = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return config, server.Close, nil
}
