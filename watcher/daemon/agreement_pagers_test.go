package daemon

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/pagersim"
	"github.com/jobherald/jobherald/watcher/event"
)

// pagerFilters has each as the config says it, and as it is meant. The first is the widest.
var pagerFilters = []struct {
	yaml  string
	wants func(*event.Event) bool
}{
	{"", func(*event.Event) bool { return true }},
	{"match: {namespaces: [a], selector: tier=prod}", func(e *event.Event) bool { return e.Data.Namespace() == "a" && e.Data.Labels()["tier"] == "prod" }},
	{"events: [job.failed]", func(e *event.Event) bool { return e.Type == event.JobFailed }},
}

// pager is a sink, and the service behind it.
type pager struct {
	name              string
	filter            int
	isRemoved, isDown bool
	// hasOldPages means that it was out of the config when things last settled, so that earlier pages may still wait for it.
	hasOldPages bool
	// open holds by their keys the incidents, with whether each is acknowledged.
	open map[string]bool
	got  map[string]bool // by ID
}

// settled is what held when all had been saved and delivered. Whatever a pager gets later was decided later.
type settled struct {
	first, at time.Time
	alerts    map[event.SeriesKey]*event.AlertDetail
	// silences, and mutes by UID, lose those that are removed.
	silences []config.Silence
	mutes    map[string]time.Time
	// reminded holds the series of which a pager has since been reminded.
	reminded       map[event.SeriesKey]bool
	onlyTimePasses bool
}

func (w *world) noteSettled(alerts map[event.SeriesKey]*event.AlertDetail) {
	next := settled{first: w.settled.first, at: time.Now(), alerts: alerts, silences: w.marks.Marks().Silences, mutes: map[string]time.Time{}, reminded: map[event.SeriesKey]bool{}}
	if next.first.IsZero() {
		next.first = next.at
	}
	for _, r := range w.liveRuns() {
		if r.cron == nil { // a CronJob tells of a failure again without that run's own annotations
			next.mutes[string(r.UID)] = muteOf(&r.ObjectMeta)
		}
	}
	for _, c := range w.liveCrons() {
		next.mutes[string(c.UID)] = muteOf(&c.ObjectMeta)
	}
	for key, alert := range alerts {
		before := w.settled.alerts[key]
		if before != nil && before.Acknowledged != nil && before.Acknowledged.Equal(alert.Acknowledged) && w.settled.reminded[key] {
			w.Fatalf("a reminder of %s came after its acknowledgement", key)
		}
		w.reach(string(alert.State))
		if alert.Silenced != nil {
			w.reach("silenced")
		}
		if alert.Acknowledged != nil {
			w.reach("acknowledged")
		}
	}
	w.locked(func() {
		w.settled = next
		for _, p := range w.pagers {
			p.hasOldPages = p.isRemoved
		}
	})
}

func isSilenced(silences []config.Silence, namespace string) bool {
	return slices.ContainsFunc(silences, func(s config.Silence) bool { return s.Match.Namespaces[0] == namespace && s.EndsAt.After(time.Now()) })
}

func (w *world) addPager(filter int) {
	w.pagers, w.pagersEver = append(w.pagers, &pager{
		name: fmt.Sprint("pager-", w.pagersEver), filter: filter, open: map[string]bool{}, got: map[string]bool{},
	}), w.pagersEver+1
}

// retirePagers gives up those that have been out of the config for days, as their owner would.
func (w *world) retirePagers() {
	synctest.Wait()
	for _, p := range w.pagers {
		if p.isRemoved {
			w.dispatcher.Discard(p.name)
		}
	}
	w.locked(func() { w.pagers = slices.DeleteFunc(w.pagers, func(p *pager) bool { return p.isRemoved }) })
}

func (w *world) changePagers() {
	if len(w.pagers) < len(pagerFilters) {
		w.locked(func() { w.addPager(0) })
	}
	p, roll := pick(w, w.pagers...), w.random.IntN(10)
	w.locked(func() {
		switch {
		case p.isRemoved:
			p.isRemoved = false
			w.reached["a pager back"]++
		case roll < 5:
			p.isDown = !p.isDown
		case roll < 7:
			p.filter = w.random.IntN(len(pagerFilters))
		case roll < 8 && len(w.pagers) < 5: // it is renamed
			p.isRemoved = true
			w.addPager(p.filter)
		case p != w.pagers[0]:
			p.isRemoved = true
		}
	})
	w.note("%s has the filter %d, removed: %t, down: %t; there are %d", p.name, p.filter, p.isRemoved, p.isDown, len(w.pagers))
	if w.writeConfig(); w.stop != nil {
		_, err := w.dispatcher.Reload(w.Context())
		w.must(err)
	}
}

// receive is the pagers' services.
func (w *world) receive(service string, page pagersim.Page) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := w.pagers[slices.IndexFunc(w.pagers, func(p *pager) bool { return p.name == service })]
	if p.isDown {
		w.reached["a refused page"]++
		return errors.New("down")
	}
	line := fmt.Sprintf("%s gets %s %s, %s: %s", p.name, page.Action, page.Key, page.ID, page.Event.Data.Summary)
	if page.Action != "remind" {
		w.story = append(w.story, time.Now().UTC().Format("Jan 2 15:04:05.0     ")+line)
	}
	if fault := w.faultOf(p, &page); fault != "" {
		w.Errorf("%s: %s", fault, line)
	}
	p.got[page.ID] = true
	switch _, isOpen := p.open[page.Key]; {
	case page.Action.Ends():
		delete(p.open, page.Key)
	case page.Action.Raises(), isOpen && page.Action == "acknowledge":
		p.open[page.Key] = page.Acknowledged != nil
	}
	if page.Action == "remind" && !p.hasOldPages {
		w.settled.reminded[page.Event.Data.SeriesKey()] = true
	}
	for what, is := range map[string]bool{
		string(page.Action): true, page.Event.Data.Reason: page.Event.Type == event.AlertEnded, "found open": page.Found, "told after a silence": page.WasSilenced,
	} {
		if is {
			w.reached[what]++
		}
	}
	return nil
}

// faultOf says why the pager should not have got the page, or is empty.
func (w *world) faultOf(p *pager, page *pagersim.Page) string {
	e, about := &page.Event, ""
	if e.Data.Job != nil {
		about = e.Data.Job.UID
	} else if e.Data.CronJob != nil {
		about = e.Data.CronJob.UID
	}
	switch _, isOpen := p.open[page.Key]; {
	case page.Action.Raises() && !p.hasOldPages && (isSilenced(w.settled.silences, e.Data.Namespace()) || w.settled.mutes[about].After(time.Now())):
		return "trouble under a silence"
	case page.Action == "resolve" && (e.IsExpiry() || w.settled.onlyTimePasses && !w.hasFlapped(page)):
		return "an expiry as a recovery"
	case w.gentle && (p.got[page.ID] || page.Action == "open" && isOpen):
		return "a repeat without a crash"
	case w.gentle && page.Action != "open" && page.Action != "inform" && !isOpen:
		return "news of no incident"
	}
	return ""
}

// hasFlapped also asks the alert, because a pager that was told of a stuck run beside the failures has not heard that they flap.
func (w *world) hasFlapped(page *pagersim.Page) bool {
	alert := w.settled.alerts[page.Event.Data.SeriesKey()]
	return page.Flapping != nil || alert != nil && alert.Flapping != nil
}

// checkPagers wants an incident for each alert that a pager's filter and the silences let through, and none without an alert.
func (w *world) checkPagers(alerts map[event.SeriesKey]*event.AlertDetail) (faults []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.pagers {
		if p.isRemoved {
			continue
		}
		unexplained := maps.Clone(p.open)
		for key, alert := range alerts {
			incident := alert.Cluster + "/" + key.String()
			isAcknowledged, isOpen := p.open[incident]
			delete(unexplained, incident)
			isDue := slices.ContainsFunc(alert.Conditions, func(c event.Condition) bool { return c.Silenced == nil && pagerFilters[p.filter].wants(c.Event) })
			switch {
			case isDue && !isOpen:
				faults = append(faults, fmt.Sprintf("no incident: %s lacks %s: %s", p.name, key, alert.Summary))
			case isOpen && alert.Acknowledged != nil && !isAcknowledged:
				faults = append(faults, fmt.Sprintf("no acknowledgement: %s lacks that of %s", p.name, key))
			}
		}
		if len(unexplained) > 0 {
			faults = append(faults, fmt.Sprintf("an incident without an alert: %s has %v", p.name, unexplained))
		}
	}
	return faults
}
