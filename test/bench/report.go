package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// none stands for a floor that a row does not have.
var none = math.NaN()

// target is judged on the medians of a row's figures and ratios. The zero value is no target.
type target struct {
	text  string
	holds func(figure, ratio float64) bool
}

func atMost(limit float64) target {
	return target{fmt.Sprint("≤ ", limit), func(figure, _ float64) bool { return figure <= limit }}
}

func atLeast(limit float64) target {
	return target{fmt.Sprint("≥ ", limit), func(figure, _ float64) bool { return figure >= limit }}
}

func within(times float64) target {
	return target{fmt.Sprint("≤ ", times, "x"), func(_, ratio float64) bool { return ratio <= times }}
}

func (t target) or(other target) target {
	return target{t.text + " or " + other.text, func(figure, ratio float64) bool { return t.holds(figure, ratio) || other.holds(figure, ratio) }}
}

func (t target) and(other target) target {
	return target{t.text + " and " + other.text, func(figure, ratio float64) bool { return t.holds(figure, ratio) && other.holds(figure, ratio) }}
}

// row has one figure, floor and ratio for each run.
type row struct {
	name, unit              string
	target                  target
	figures, floors, ratios []float64
}

type report struct {
	progress func(string)
	setting  string
	rows     []*row
	delivery tally
}

func (r *report) row(name string) *row {
	if i := slices.IndexFunc(r.rows, func(known *row) bool { return known.name == name }); i >= 0 {
		return r.rows[i]
	}
	return nil
}

// add records one run.
func (r *report) add(name, unit string, figure, floor float64, t target) {
	to := r.row(name)
	if to == nil {
		to = &row{name: name, unit: unit, target: t}
		r.rows = append(r.rows, to)
	}
	to.figures, to.floors, to.ratios = append(to.figures, figure), append(to.floors, floor), append(to.ratios, figure/floor)
	line := fmt.Sprintf("  %s: %s", name, show(figure, unit))
	if !math.IsNaN(floor) {
		line += ", against " + show(floor, unit)
	}
	r.progress(line)
}

// median is of the named row's figures, or none.
func (r *report) median(name string) float64 {
	if found := r.row(name); found != nil {
		return median(found.figures)
	}
	return none
}

func (r *report) String() string {
	if len(r.rows) == 0 && r.delivery.expected == 0 {
		return ""
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s\nFigures, floors and ratios are each the median of the runs. A row that says \"against\" has that in place of the floor.\n"+
		"A target is in the row's unit, or with \"x\" a ratio.\n\n", r.setting)
	out.WriteString("| Work | jobherald | Floor | Ratio | Runs | Target | Holds |\n|---|--:|--:|--:|---|---|---|\n")
	for _, row := range r.rows {
		figure, ratio, holds := median(row.figures), median(row.ratios), ""
		if row.target.holds != nil {
			holds = map[bool]string{true: "yes", false: "**no**"}[row.target.holds(figure, ratio)]
		}
		runs := strconv.Itoa(len(row.figures))
		if len(row.figures) > 1 {
			runs += fmt.Sprintf(" (%s to %s)", show(slices.Min(row.figures), ""), show(slices.Max(row.figures), ""))
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s | %s | %s |\n",
			row.name, show(figure, row.unit), show(median(row.floors), row.unit), show(ratio, ""), runs, row.target.text, holds)
	}
	d := r.delivery
	fmt.Fprintf(&out, "\nOf %d events, %d are missing and %d came twice; %d more were uncalled for. %d Jobs had theirs out of order. Of %d failures, %d lack their cause.\n",
		d.expected, d.missing, d.repeated, d.uncalledFor, d.disordered, d.failures, d.causeless)
	return out.String()
}

func show(value float64, unit string) string {
	decimals := 2
	switch {
	case math.IsNaN(value):
		return "–"
	case value >= 100 || value == math.Trunc(value):
		decimals = 0
	case value >= 10:
		decimals = 1
	}
	return strings.TrimSpace(strconv.FormatFloat(value, 'f', decimals, 64) + " " + unit)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile is by nearest rank.
func percentile(values []float64, percent int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)*percent+99)/100-1]
}
