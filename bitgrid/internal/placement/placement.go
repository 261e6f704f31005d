// Package placement finds the ranks of a job that share a host.
package placement

import (
	"context"
	"os"

	"conwaycubes/bitgrid/ranks"
)

// GatherOnHost returns the value of each rank on this host, including this one, in ascending order of rank.
// All ranks of transport must make the call.
func GatherOnHost[T any](ctx context.Context, transport ranks.Transport, value T) (values []T, err error) {
	type message struct {
		Host  string
		Value T
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	messages, err := ranks.Gather(ctx, transport, message{host, value})
	if err != nil {
		return nil, err
	}
	messages, err = ranks.Broadcast(ctx, transport, messages)
	if err != nil {
		return nil, err
	}
	for _, m := range messages {
		if m.Host == host {
			values = append(values, m.Value)
		}
	}
	return values, nil
}
