// Package alertmanager runs a real Alertmanager.
package alertmanager

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
)

// Server keeps its port through a Stop and a Start. Like any Alertmanager, it keeps no alerts.
type Server struct {
	URL          string
	dir, address string
	process      *child.Process
}

// New returns a Server that is not yet running, and will keep its files in dir.
func New(dir string) *Server {
	address := child.Address(child.FreePort())
	return &Server{URL: "http://" + address, dir: dir, address: address}
}

// Start returns when the server answers.
func (s *Server) Start(ctx context.Context) error {
	program, err := binaries.Alertmanager(ctx, func(string) {})
	if err != nil {
		return err
	}
	config := filepath.Join(s.dir, "alertmanager.yaml")
	if err := os.WriteFile(config, []byte("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"), 0o600); err != nil {
		return err
	}
	s.process, err = child.Start(nil, program, "--config.file", config, "--storage.path", s.dir, "--web.listen-address", s.address, "--cluster.listen-address=")
	if err != nil {
		return err
	}
	return s.process.Until(ctx, "Alertmanager", func() error {
		_, err := s.Firing(ctx)
		return err
	})
}

// Stop returns when the server is gone.
func (s *Server) Stop() {
	if s.process != nil {
		s.process.Kill()
	}
}

// Alert is one that is firing.
type Alert struct {
	Labels, Annotations map[string]string
	GeneratorURL        string
}

// Firing returns the alerts that have not ended.
func (s *Server) Firing(ctx context.Context) (alerts []Alert, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/api/v2/alerts", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&alerts)
	return alerts, err
}
