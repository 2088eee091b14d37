// Package pagersim is a kind of sink for people that a test scripts, for the tests that cannot import this folder's internal packages.
package pagersim

import (
	"context"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// Page is one notification, with its event.
type Page struct {
	alert.Notification
	Event event.Event
}

// Kind is the sink that a config file names like "pager: {service: ops}". Several calls of receive may run at once.
func Kind(receive func(service string, page Page) error) sinks.Kind {
	return sinks.Kind{Name: "pager", Parallel: 4, New: func(setup sinks.Setup) sinks.Sink {
		var settings struct {
			Service string `yaml:"service"`
		}
		setup.Block.Decode(&settings)
		return pager(func(page Page) error { return receive(settings.Service, page) })
	}}
}

type pager func(Page) error

func (pager) Alerting() extension.Alerting { return extension.Alerting{} }

func (p pager) Notify(_ context.Context, envelope extension.Envelope, _ *extension.Memory) error {
	return p(Page{envelope.Alert, envelope.Event})
}

func (p pager) Send(_ context.Context, delivery sinks.Delivery) error {
	return p(Page{Event: delivery.Event})
}
