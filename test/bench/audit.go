package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// request is an entry of the API server's audit log.
type request struct {
	Verb, Stage, RequestURI  string
	User                     struct{ Username string }
	ObjectRef                struct{ Resource string }
	ResponseStatus           struct{ Code int }
	RequestReceivedTimestamp time.Time
	// RequestObject is logged for a written Secret, and is let go of once its size is known.
	RequestObject *corev1.Secret
	bytes         int
}

// auditTrail is what one account has asked since followAudit, but for its Lease.
type auditTrail struct {
	path, user string
	offset     int64
	requests   []request
}

func followAudit(path, accountNamespace string) (*auditTrail, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	return &auditTrail{path: path, user: "system:serviceaccount:" + accountNamespace + ":", offset: info.Size()}, nil
}

func (a *auditTrail) catchUp() error {
	file, err := os.Open(a.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(a.offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // the last line may be half written
			return nil
		}
		a.offset += int64(len(line))
		var r request
		if err := errors.Join(err, json.Unmarshal(line, &r)); err != nil {
			return fmt.Errorf("the audit log: %w", err)
		}
		if r.RequestObject != nil {
			r.bytes, r.RequestObject = r.RequestObject.Size(), nil
		}
		isEndOfWatch := r.Verb == "watch" && r.Stage != "ResponseStarted"
		if strings.Contains(r.RequestURI, "sendInitialEvents=true") {
			r.Verb = "list"
		}
		isLoad := r.ObjectRef.Resource != "leases" && !isEndOfWatch
		if isLoad && strings.HasPrefix(r.User.Username, a.user) {
			a.requests = append(a.requests, r)
		}
	}
}

// watchingSince returns when the last list of Jobs or Pods gave way to a watch.
func (a *auditTrail) watchingSince() (latest time.Time, err error) {
	if err := a.catchUp(); err != nil {
		return latest, err
	}
	for _, resource := range []string{"jobs", "pods"} {
		var since time.Time
		for _, r := range slices.Backward(a.requests) {
			if r.ObjectRef.Resource != resource {
				continue
			}
			if r.Verb != "watch" || r.ResponseStatus.Code != http.StatusOK {
				break
			}
			since = r.RequestReceivedTimestamp
		}
		if since.IsZero() {
			return latest, fmt.Errorf("it does not watch %s yet", resource)
		}
		if since.After(latest) {
			latest = since
		}
	}
	return latest, nil
}

// load is what was asked of the API server over some seconds. Reopening a watch is not a read.
type load struct {
	seconds, writes, bytes, watches float64
	// chunkLists are the leader's checks that its state is whole. They do not count as reads.
	chunkLists float64
	reads      []string
}

func (l load) kiBPerSecond() float64 { return l.bytes / 1024 / l.seconds }

func (a *auditTrail) loadSince(from time.Time) (load, error) {
	l := load{seconds: time.Since(from).Seconds()}
	err := a.catchUp()
	for _, r := range a.requests {
		switch {
		case r.RequestReceivedTimestamp.Before(from):
		case r.Verb == "watch":
			l.watches++
		case r.Verb == "list" && r.ObjectRef.Resource == "secrets":
			l.chunkLists++
		case r.Verb == "get", r.Verb == "list":
			l.reads = append(l.reads, r.RequestURI)
		default:
			l.writes, l.bytes = l.writes+1, l.bytes+float64(r.bytes)
		}
	}
	return l, err
}

func (r *report) addLoad(name string, l load) {
	for _, uri := range l.reads[:min(len(l.reads), 10)] {
		r.progress("  read " + uri)
	}
	r.add(name+": API reads", "", float64(len(l.reads)), none, atMost(0))
	r.add(name+": lists of its chunks", "", l.chunkLists, none, atMost(math.Ceil(l.seconds/10)))
	r.add(name+": API writes a second", "", l.writes/l.seconds, none, atMost(4))
	r.add(name+": API bytes written", "KiB/s", l.kiBPerSecond(), none, atMost(100))
}
