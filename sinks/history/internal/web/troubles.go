package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

// room is how many cards of alerts, and how many rows of one-off Jobs, a screen has at most.
type room struct {
	cards, folds int
	// isForEach gives each listed alert a card besides.
	isForEach bool
}

var (
	// besideTheTable leaves the table in sight. Further alerts lead it, each with its summary.
	besideTheTable = room{cards: 6, folds: 10}
	// forTroubleAlone is for a filter that leaves only trouble.
	forTroubleAlone = room{cards: 6, folds: 40, isForEach: true}
)

const alertsPerPage = 20

// trouble is a card or a fold.
type trouble struct {
	Card *card
	Fold *fold
}

type card struct {
	seriesName
	States  []look
	IsTaken bool
	Why     *explanation
}

// fold stands for the alerts of a namespace's one-off Jobs.
type fold struct {
	ID, URL, Namespace, Cluster, Count, Taken, More string
	IsTaken, IsLastKnown                            bool
	Since                                           moment
	First                                           []foldedJob
}

type foldedJob struct {
	seriesName
	State   look
	Summary string
}

// troublesOf puts the folds among the listed alerts, in the store's order. A fold of one gets a card while there is room.
func (v *visit) troublesOf(ctx context.Context, listed []store.Series, oneOffs []store.OneOffs, space room) (troubles []trouble, err error) {
	type entry struct {
		series store.Series
		group  *store.OneOffs
	}
	var entries []entry
	for _, series := range listed {
		if series.State.IsTrouble() {
			entries = append(entries, entry{series, nil})
		}
	}
	for i := range oneOffs {
		entries = append(entries, entry{oneOffs[i].First[0], &oneOffs[i]})
	}
	place := map[bool]int{true: 1}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(place[a.series.IsTaken()], place[b.series.IsTaken()]) })
	for _, e := range entries {
		switch {
		case e.group == nil && space.isForEach:
		case e.group != nil && (e.group.Count > 1 || space.cards == 0):
			troubles = append(troubles, trouble{Fold: v.foldOf(e.group)})
			continue
		case space.cards == 0:
			continue
		default:
			space.cards--
		}
		c, err := v.cardOf(ctx, e.series)
		if err != nil {
			return nil, err
		}
		troubles = append(troubles, trouble{Card: c})
	}
	return troubles, nil
}

// cardOf returns nil for a series that needs no attention.
func (v *visit) cardOf(ctx context.Context, series store.Series) (*card, error) {
	why, err := v.explain(ctx, series)
	if why == nil {
		return nil, err
	}
	return &card{v.nameOf(series.Key()), looksOf(series), series.IsTaken(), why}, err
}

func (v *visit) foldOf(group *store.OneOffs) *fold {
	first := group.First[0]
	f := &fold{
		ID: idOf(group.Cluster, group.Name), Namespace: message.Line(group.Name, maxName), Cluster: v.clusterTag(group.Cluster),
		Count: counted(group.Count, "one-off Job"), IsTaken: group.Taken == group.Count, IsLastKnown: v.whyLastKnown(first) != "", Since: v.minute(first.Since),
	}
	choice := []string{"namespace", group.Name, "state", cmp.Or(v.query.Get("state"), string(store.AnyTrouble))}
	if f.Cluster != "" {
		choice = append(choice, "cluster", group.Cluster)
	}
	f.URL = v.here(choice...)
	if group.Taken > 0 {
		f.Taken = number(group.Taken) + " acknowledged or silenced"
	}
	for _, series := range group.First {
		f.First = append(f.First, foldedJob{v.nameOf(series.Key()), looksOf(series)[0], v.summaryOf(series.Summary(), series.Trouble, maxSentence/2)})
	}
	if rest := group.Count - len(group.First); rest > 0 {
		f.More = fmt.Sprintf("and %s more", number(rest))
	}
	return f
}
