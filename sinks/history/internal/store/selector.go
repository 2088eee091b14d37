package store

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// labelColumns are the labels that Kubernetes gives every Job. They repeat a column of runs, so they get no rows.
var labelColumns = map[string]string{
	"batch.kubernetes.io/controller-uid": "uid", "controller-uid": "uid",
	"batch.kubernetes.io/job-name": "name", "job-name": "name",
}

// rareLabel is the most rows that are quicker to fetch and sort than to find along an index in order.
const rareLabel = 1000

func requirementsOf(selector labels.Selector) labels.Requirements {
	if selector == nil {
		return nil
	}
	requirements, _ := selector.Requirements()
	return requirements
}

func listsValues(r labels.Requirement) bool {
	return r.Operator() == selection.Equals || r.Operator() == selection.DoubleEquals || r.Operator() == selection.In
}

// selecting adds a selector. owner is the column that labels.owner refers to.
func (c *conditions) selecting(selector labels.Selector, owner string) {
	for _, r := range requirementsOf(selector) {
		label := &conditions{}
		table, value := "labels l", "l.value"
		if column := labelColumns[r.Key()]; column != "" {
			table, value = "runs l", "l."+column
			label.add("l.id = " + owner)
		} else {
			label.add("l.owner = "+owner+" AND l.key = ?", r.Key())
		}
		test := "EXISTS"
		switch r.Operator() {
		case selection.NotEquals, selection.NotIn, selection.DoesNotExist:
			test = "NOT EXISTS"
			oneOf(label, value, r.ValuesUnsorted())
		case selection.GreaterThan, selection.LessThan:
			sign := map[selection.Operator]string{selection.GreaterThan: ">", selection.LessThan: "<"}[r.Operator()]
			number := fmt.Sprintf("CASE WHEN %[1]s <> '' AND ltrim(%[1]s, '0123456789') = '' THEN CAST(%[1]s AS NUMERIC) END", value)
			label.add(number+" "+sign+" CAST(? AS NUMERIC)", r.ValuesUnsorted()[0])
		default:
			oneOf(label, value, r.ValuesUnsorted())
		}
		c.add(test+" (SELECT 1 FROM "+table+label.String()+")", label.args...)
	}
}

// labelSearch is the part of a selector that is best to begin with.
type labelSearch struct {
	labels.Requirement
	// owners is a query for the ID of all that have the label, as "owner".
	owners string
	args   values
	// count is at most rareLabel.
	count int
}

func (l *labelSearch) isRare() bool { return l != nil && l.count < rareLabel }

// isInOrder reports whether the index of labels has its runs in the order of their creation.
func (l *labelSearch) isInOrder() bool {
	return l != nil && len(l.ValuesUnsorted()) == 1 && labelColumns[l.Key()] == ""
}

// rarestLabel counts, because no planner knows how often one key has one value. It returns nil if no part lists values.
func (s *Store) rarestLabel(ctx context.Context, selector labels.Selector) (rarest *labelSearch, err error) {
	for _, r := range requirementsOf(selector) {
		if !listsValues(r) {
			continue
		}
		where, from := &conditions{}, "SELECT owner FROM labels"
		if column := labelColumns[r.Key()]; column != "" {
			from = "SELECT id AS owner FROM runs"
			oneOf(where, column, r.ValuesUnsorted())
		} else {
			where.add("key = ?", r.Key())
			oneOf(where, "value", r.ValuesUnsorted())
		}
		search := &labelSearch{Requirement: r, owners: from + where.String(), args: where.args}
		counts, err := read(ctx, s, fmt.Sprintf("SELECT count(*) FROM (%s LIMIT %d) found", search.owners, rareLabel), search.args, scanOne[int])
		if err != nil {
			return nil, err
		}
		search.count = counts[0]
		if rarest == nil || search.count < rarest.count {
			rarest = search
		}
	}
	return rarest, nil
}
