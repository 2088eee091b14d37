package cmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher"
)

// explainJob prints what each sink would do with the events that a Job's present state gives.
func explainJob(ctx context.Context, flags checkFlags, cfg *config.Config, dispatcher *sinks.Dispatcher, log *slog.Logger) error {
	namespace, name, hasNamespace := strings.Cut(flags.job, "/")
	if !hasNamespace {
		name = namespace
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 || hasNamespace && len(validation.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf("--job: %q names no Job; write it like billing/invoices-29969400", flags.job)
	}
	cluster, ownNamespace, err := flags.connect()
	if err != nil {
		return err
	}
	if !hasNamespace {
		namespace = ownNamespace
	}
	notices, err := watcher.Preview(ctx, watcher.Options{Cluster: cluster, Config: cfg, Log: log}, namespace, name)
	switch {
	case errors.Is(err, watcher.ErrNotReported):
		fmt.Printf("No sink gets its events: %s\n", printable(err.Error()))
		return nil
	case errors.Is(err, watcher.ErrNotFound):
		return exitWith(exitNotFound, err)
	case err != nil:
		return fromWatcher(err)
	case len(notices) == 0:
		fmt.Printf("Job %s/%s has given no event yet.\n", namespace, name)
	}
	for _, notice := range notices {
		if err := explainEvent(dispatcher, notice); err != nil {
			return exitWith(exitFailed, err)
		}
	}
	return nil
}

func explainEvent(dispatcher *sinks.Dispatcher, notice watcher.Notice) error {
	e := notice.Event
	fmt.Printf("%s: %s\n", e.Type.Short(), printable(e.Data.Summary))
	explanations := dispatcher.Explain(deliveryOf(notice))
	var asItIs []string
	for _, to := range explanations {
		outcome := "sent"
		if to.WhyNot != "" {
			outcome = "not sent: " + to.WhyNot
		} else if to.Where != "" {
			outcome += " to " + to.Where
		}
		fmt.Printf("  sink %s: %s\n", to.Sink, printable(outcome))
		if to.WhyNot == "" && to.Payload == nil {
			asItIs = append(asItIs, to.Sink)
		}
	}
	for _, to := range explanations {
		if err := printPayload(to.Sink, to.Payload); err != nil {
			return err
		}
	}
	body, err := json.Marshal(e)
	if err == nil && len(asItIs) > 0 {
		err = printPayload(strings.Join(asItIs, ", "), body)
	}
	fmt.Println()
	return err
}

func printPayload(sink string, payload []byte) error {
	if payload == nil {
		return nil
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, payload, "", "  "); err != nil {
		return err
	}
	fmt.Printf("  payload for %s:\n", sink)
	// The same JSON, but easier to read. An escaped backslash is named so that what follows it is left alone.
	readable := strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(indented.String())
	for line := range strings.SplitSeq(readable, "\n") {
		fmt.Println("    " + printable(line))
	}
	return nil
}
