package main

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/tools/bench"
)

const stream = "bench"

var subject = bench.TopicName(0)

var (
	natsCore         = natsContender("NATS core", natsSetup{servers: 1})
	natsTLS          = natsContender("NATS core with TLS", natsSetup{servers: 1, tls: true})
	jetStream        = natsContender("JetStream", natsSetup{servers: 1, durable: true})
	jetStreamCluster = natsContender("JetStream cluster", natsSetup{servers: 3, durable: true})
)

func natsContender(name string, setup natsSetup) bench.Contender {
	return bench.Contender{Name: name, Start: func(ctx context.Context, w bench.Workload, deliver func(int, []byte)) (bench.System, error) {
		setup.sync = w.Sync
		n, err := startNATS(ctx, setup, w.Topics)
		for node := 0; err == nil && node < w.Nodes; node++ {
			// A stream would hand a publisher its own events back, which the others are spared.
			err = n.join(ctx, node >= w.Publishers || w.Publishers > 1, func(payload []byte) { deliver(node, payload) })
		}
		if err != nil {
			return nil, errors.Join(err, n.Close())
		}
		return n, nil
	}}
}

// natsNetwork is embedded servers, and a client over loopback TCP for each node.
type natsNetwork struct {
	loopback
	natsServers
	subjects  []string
	conns     []*nats.Conn
	streams   []jetstream.JetStream
	consumers []jetstream.ConsumeContext
}

// startNATS returns a network that must be closed, even with an error.
func startNATS(ctx context.Context, setup natsSetup, topics int) (*natsNetwork, error) {
	n := &natsNetwork{natsServers: natsServers{natsSetup: setup}}
	for topic := range topics {
		n.subjects = append(n.subjects, bench.TopicName(topic))
	}
	if err := n.start(); err != nil || !n.durable {
		return n, err
	}
	return n, n.createStream(ctx)
}

// createStream makes a stream with a copy on each server.
func (n *natsNetwork) createStream(ctx context.Context) error {
	conn, err := n.connect(0)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	for range 30 { // a cluster refuses, or says nothing, until it has a leader that knows every server
		try, cancel := context.WithTimeout(ctx, time.Second)
		_, err = js.CreateStream(try, jetstream.StreamConfig{Name: stream, Subjects: n.subjects, Storage: jetstream.FileStorage, Replicas: n.servers})
		cancel()
		if err == nil || !task.Sleep(ctx, 200*time.Millisecond) {
			break
		}
	}
	return err
}

func (n *natsNetwork) join(ctx context.Context, subscribe bool, deliver func([]byte)) error {
	conn, err := n.connect(len(n.conns))
	if err != nil {
		return err
	}
	n.conns = append(n.conns, conn)
	if !n.durable {
		pattern := subject
		if len(n.subjects) > 1 { // one subscription, as a Hearsay node has, so that one goroutine delivers
			pattern = "bench.*"
		}
		sub, err := conn.Subscribe(pattern, func(m *nats.Msg) { deliver(m.Data) })
		if err != nil {
			return err
		}
		return errors.Join(sub.SetPendingLimits(-1, -1), conn.Flush())
	}
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(16384))
	n.streams = append(n.streams, js)
	if err != nil || !subscribe {
		return err
	}
	// An ordered consumer needs no acks and keeps its state in memory: the fastest way to read a stream in order.
	consumer, err := js.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	consuming, err := consumer.Consume(func(m jetstream.Msg) { deliver(m.Data()) }, jetstream.PullMaxMessages(8192))
	if err == nil {
		n.consumers = append(n.consumers, consuming)
	}
	return err
}

func (n *natsNetwork) Publish(ctx context.Context, node, topic int, payload []byte) (err error) {
	subject := n.subjects[topic]
	switch {
	case !n.durable:
		err = n.conns[node].Publish(subject, payload)
	case n.sync:
		_, err = n.streams[node].Publish(ctx, subject, payload)
	default:
		_, err = n.streams[node].PublishAsync(subject, bytes.Clone(payload), jetstream.WithStallWait(time.Minute))
	}
	return err
}

func (n *natsNetwork) Flush(ctx context.Context, node int) error {
	if !n.durable {
		return n.conns[node].FlushTimeout(time.Minute)
	}
	select {
	case <-n.streams[node].PublishAsyncComplete():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *natsNetwork) Close() error {
	for _, consumer := range n.consumers {
		consumer.Stop()
	}
	for _, conn := range n.conns {
		conn.Close()
	}
	return n.stop()
}
