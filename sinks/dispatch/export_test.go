package dispatch

import "github.com/jobherald/jobherald/sinks/internal/queue"

// WithLimit spares a test the cost of filling a backlog of the real size.
func (o Options) WithLimit(limit queue.Limit) Options {
	o.limit = limit
	return o
}
