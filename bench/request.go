package main

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/tools/bench"
)

const (
	askTopic       = "ask"
	warmUpRequests = 100
	timedRequests  = 2000
)

// request times requests from one of the 16 nodes to its ring neighbour.
func request(ctx context.Context) (got figures, err error) {
	system, err := bench.Hearsay().Start(ctx, usual(bench.Workload{}), func(int, []byte) {})
	if err != nil {
		return nil, err
	}
	var replying sync.WaitGroup
	defer replying.Wait()
	defer func() { err = errors.Join(err, system.Close()) }()
	network := system.(*bench.Network)
	// From the start, since the first request may be published before the asker hears of this subscription.
	questions, err := network.Node(1).Subscribe(ctx, askTopic, hearsay.FromStart())
	if err != nil {
		return nil, err
	}
	replying.Go(func() {
		for question, err := range questions.Events(ctx) {
			if err == nil {
				_ = question.Reply(ctx, question.Data) // the asker reports a reply that does not come
			}
		}
	})
	return timeRequests(func(question []byte) ([]byte, error) {
		reply, err := network.Node(0).Request(ctx, askTopic, question)
		return reply.Data, err
	})
}

// requestNATS does the same between two of 16 clients.
func requestNATS(ctx context.Context) (got figures, err error) {
	system, err := natsCore.Start(ctx, usual(bench.Workload{}), func(int, []byte) {})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, system.Close()) }()
	conns := system.(*natsNetwork).conns
	_, err = conns[1].Subscribe(askTopic, func(question *nats.Msg) { _ = question.Respond(question.Data) })
	if err := errors.Join(err, conns[1].Flush()); err != nil {
		return nil, err
	}
	return timeRequests(func(question []byte) ([]byte, error) {
		reply, err := conns[0].Request(askTopic, question, 10*time.Second)
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	})
}

// timeRequests asks one question at a time, and expects each to be echoed.
func timeRequests(ask func([]byte) ([]byte, error)) (figures, error) {
	var ms []float64
	noise := bench.NewNoise(payloadSize)
	for range warmUpRequests + timedRequests {
		question, start := noise.Next(), time.Now()
		reply, err := ask(question)
		ms = append(ms, time.Since(start).Seconds()*1000)
		if err != nil {
			return nil, err
		} else if !bytes.Equal(reply, question) {
			return nil, errors.New("a reply is not its question's")
		}
	}
	ms = ms[warmUpRequests:]
	slices.Sort(ms)
	return figures{"p50": ms[len(ms)/2], "p99": ms[len(ms)*99/100]}, nil
}
