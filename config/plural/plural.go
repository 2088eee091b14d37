// Package plural words a count.
package plural

import "strconv"

// Of gives a count with its noun: "1 Pod", "2 Pods".
func Of(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(count) + " " + noun + "s"
}
