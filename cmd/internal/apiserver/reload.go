package apiserver

import (
	"net"
	"reflect"
	"strings"

	"github.com/jobherald/jobherald/config"
)

// Configure puts a reloaded config in force. Calls of it and of Restrict must not overlap.
func (s *Server) Configure(cfg *config.Config) {
	if s == nil {
		return
	}
	s.inForce = *cfg
	if cfg.API != nil && s.isAnonymousElsewhere(*cfg.API) {
		s.log.Warn("api.anonymous is meant for another address than the one in use, so the API lets nobody in until a restart", "listen", cfg.API.Listen)
		s.inForce.API = new(cfg.API.Within(config.API{}))
	}
	s.apply()
}

// Restrict takes away the access that a refused file does not give. Only a file that loads gives it back.
func (s *Server) Restrict(limit config.API) {
	if s == nil || s.inForce.API == nil {
		return
	}
	limit.Anonymous = limit.Anonymous && !s.isAnonymousElsewhere(limit)
	left := s.inForce.API.Within(limit)
	if reflect.DeepEqual(left, *s.inForce.API) {
		return
	}
	s.inForce.API = &left
	s.apply()
	var tokens []string
	for _, token := range left.Tokens {
		described := token.Name + ":" + strings.Join(token.Namespaces, ",")
		if token.Write {
			described += ":write"
		}
		tokens = append(tokens, described)
	}
	s.log.Warn("the refused config takes access to the API away; this is what is left until it is fixed",
		"tokens", strings.Join(tokens, " "), "kubernetes", left.Kubernetes, "anonymous", left.Anonymous)
}

// isAnonymousElsewhere is for a file that moves the API, say to loopback, and lets everyone in there. The move waits for a restart.
func (s *Server) isAnonymousElsewhere(api config.API) bool {
	wanted, _, _ := net.SplitHostPort(api.Listen)
	present, _, _ := net.SplitHostPort(s.listen)
	isExposedElsewhere := !s.isLoopback && wanted != present
	return api.Anonymous && isExposedElsewhere
}

func (s *Server) apply() {
	if err := s.handler.Configure(&s.inForce); err != nil {
		s.log.Error("the API was not reloaded", "err", err)
	}
}
