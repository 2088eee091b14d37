// Package alertmanager runs a real Alertmanager.
package alertmanager

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
)

// Server keeps its port through a Stop and a Start. Like any Alertmanager, it keeps no alerts.
type Server struct {
	URL string
	// Webhook, if set before Start, is told of each series by itself, of its end too, and of a change within a moment.
	Webhook string
	// Gossip, if set before Start, is the address at which it joins Peer in a cluster.
	Gossip, Peer string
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
	text := "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"
	if s.Webhook != "" {
		text = fmt.Sprintf("route: {receiver: it, group_by: [series], group_wait: 0s, group_interval: 100ms}\n"+
			"receivers: [{name: it, webhook_configs: [{url: %q, send_resolved: true}]}]\n", s.Webhook)
	}
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		return err
	}
	args := []string{"--config.file", config, "--storage.path", s.dir, "--web.listen-address", s.address, "--cluster.listen-address=" + s.Gossip}
	if s.Gossip != "" {
		args = append(args, "--cluster.peer", s.Peer, "--cluster.gossip-interval", "20ms")
	}
	s.process, err = child.Start(nil, program, args...)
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
	Status              struct{ SilencedBy []string }
}

// Firing returns the alerts that have not ended.
func (s *Server) Firing(ctx context.Context) (alerts []Alert, err error) {
	return get[Alert](ctx, s.URL+"/api/v2/alerts")
}

// Silence is one that is in force.
type Silence struct {
	ID, CreatedBy, Comment string
	Matchers               []struct{ Name, Value string }
	EndsAt                 time.Time
	Status                 struct{ State string }
}

// Silences returns those that have not ended.
func (s *Server) Silences(ctx context.Context) ([]Silence, error) {
	all, err := get[Silence](ctx, s.URL+"/api/v2/silences")
	return slices.DeleteFunc(all, func(s Silence) bool { return s.Status.State == "expired" }), err
}

// AddSilence makes one for an hour, as a person would.
func (s *Server) AddSilence(ctx context.Context, createdBy string, labels map[string]string) error {
	var matchers []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		matchers = append(matchers, fmt.Sprintf(`{"name": %q, "value": %q, "isRegex": false}`, name, labels[name]))
	}
	body := fmt.Sprintf(`{"matchers": [%s], "startsAt": %q, "endsAt": %q, "createdBy": %q, "comment": "by hand"}`,
		strings.Join(matchers, ","), time.Now().Format(time.RFC3339), time.Now().Add(time.Hour).Format(time.RFC3339), createdBy)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+"/api/v2/silences", strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the silence is answered with %s", response.Status)
	}
	return nil
}

func get[T Alert | Silence](ctx context.Context, address string) (list []T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&list)
	return list, err
}
