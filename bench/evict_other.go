//go:build !linux

package main

import "errors"

func evict(string) error { return errors.New("the benchmark needs Linux") }
