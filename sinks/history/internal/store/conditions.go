package store

import (
	"strings"
	"time"
)

// conditions build a WHERE clause. Text from outside goes only into args.
type conditions struct {
	clauses []string
	args    values
}

func (c *conditions) add(clause string, args ...any) {
	c.clauses, c.args = append(c.clauses, clause), append(c.args, args...)
}

// equal adds nothing for an empty value.
func (c *conditions) equal(column, value string) {
	if value != "" {
		c.add(column+" = ?", storable(value))
	}
}

// oneOf adds nothing for an empty list.
func oneOf[T ~string](c *conditions, column string, list []T) {
	if len(list) > 0 {
		c.add(column+" IN "+placeholderList(len(list)), valuesOf(list)...)
	}
}

func (c *conditions) between(column string, since, until time.Time) {
	if !since.IsZero() {
		c.add(column+" >= ?", roundUp(since))
	}
	if !until.IsZero() {
		c.add(column+" < ?", roundUp(until))
	}
}

func (c *conditions) String() string {
	if len(c.clauses) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(c.clauses, " AND ")
}

// within begins the conditions of every read, for the table that has this alias.
func within(scope Scope, alias string) *conditions {
	c := &conditions{}
	c.equal(alias+".cluster", scope.Cluster)
	switch {
	case scope.AllNamespaces:
	case len(scope.Namespaces) == 0:
		c.add("1 = 0")
	default:
		oneOf(c, alias+".namespace", scope.Namespaces)
	}
	return c
}

func valuesOf[T ~string](list []T) (args values) {
	for _, value := range list {
		args = append(args, storable(string(value)))
	}
	return args
}

func placeholderList(count int) string { return "(" + repeated("?", count) + ")" }

func repeated(text string, count int) string { return text + strings.Repeat(", "+text, count-1) }
