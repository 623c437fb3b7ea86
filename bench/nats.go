package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hearsay/hearsay/internal/tools/bench"
)

const stream = "bench"

var subject = bench.TopicName(0)

var (
	natsCore  = natsContender("NATS core", false)
	jetStream = natsContender("JetStream", true)
)

func natsContender(name string, durable bool) bench.Contender {
	return bench.Contender{Name: name, Start: func(ctx context.Context, w bench.Workload, deliver func(int, []byte)) (bench.System, error) {
		n, err := startNATS(ctx, durable, w.Sync)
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

// natsNetwork is one embedded server, and a client over loopback TCP for each node.
type natsNetwork struct {
	loopback
	server    *server.Server
	dir       string
	sync      bool
	conns     []*nats.Conn
	streams   []jetstream.JetStream
	consumers []jetstream.ConsumeContext
}

// startNATS returns a network that must be closed, even with an error. With
// sync, JetStream syncs each write before its ack; by default it does so every two minutes.
func startNATS(ctx context.Context, durable, sync bool) (n *natsNetwork, err error) {
	n = &natsNetwork{sync: sync}
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true, JetStream: durable, SyncAlways: sync}
	if durable {
		n.dir, err = os.MkdirTemp("", "hearsay-bench-")
		if err != nil {
			return n, err
		}
		options.StoreDir = n.dir
	}
	n.server, err = server.NewServer(options)
	if err != nil {
		return n, err
	}
	n.server.Start()
	if !n.server.ReadyForConnections(10 * time.Second) {
		return n, errors.New("the NATS server did not start")
	}
	if !durable {
		return n, nil
	}
	conn, err := nats.Connect(n.server.ClientURL())
	if err != nil {
		return n, err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err == nil {
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: stream, Subjects: []string{subject}, Storage: jetstream.FileStorage})
	}
	return n, err
}

func (n *natsNetwork) join(ctx context.Context, subscribe bool, deliver func([]byte)) error {
	conn, err := nats.Connect(n.server.ClientURL(), nats.NoEcho())
	if err != nil {
		return err
	}
	n.conns = append(n.conns, conn)
	if n.dir == "" {
		sub, err := conn.Subscribe(subject, func(m *nats.Msg) { deliver(m.Data) })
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

func (n *natsNetwork) Publish(ctx context.Context, node, _ int, payload []byte) (err error) {
	switch {
	case n.dir == "":
		err = n.conns[node].Publish(subject, payload)
	case n.sync:
		_, err = n.streams[node].Publish(ctx, subject, payload)
	default:
		_, err = n.streams[node].PublishAsync(subject, bytes.Clone(payload), jetstream.WithStallWait(time.Minute))
	}
	return err
}

func (n *natsNetwork) Flush(ctx context.Context, node int) error {
	if n.dir == "" {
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
	if n.server != nil {
		n.server.Shutdown()
		n.server.WaitForShutdown()
	}
	return os.RemoveAll(n.dir)
}
