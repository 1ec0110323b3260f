package client

import "time"

// Interval lets a test read and shorten the wait between polls.
func (d *DeviceSignIn) Interval() *time.Duration { return &d.interval }
