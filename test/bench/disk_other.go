//go:build !linux

package main

import "errors"

func copyToDisk(string, string) error { return errors.New("the benchmark needs Linux") }
