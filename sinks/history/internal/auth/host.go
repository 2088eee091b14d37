package auth

import (
	"net"
	"net/http"
	"net/url"
	"strings"
)

// IsRebound reports whether a request came over loopback under a name that anyone could have pointed there.
// Without a token to ask for, a web page could read the history that way through its visitor's browser.
func IsRebound(r *http.Request, externalHost string) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if local == nil || !local.IP.IsLoopback() {
		return false
	}
	host := strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), ".")
	needsNoDNS := net.ParseIP(host) != nil || strings.EqualFold(host, "localhost")
	isExternalHost := externalHost != "" && strings.EqualFold(host, externalHost)
	return !needsNoDNS && !isExternalHost
}
