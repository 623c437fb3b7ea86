package integration

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

var anonymousMQTT = []string{"--mqtt", "127.0.0.1:0", "--mqtt-anonymous"}

// startPaho connects Paho's client, with a session that is kept, and subscribes.
func startPaho(t *testing.T, conn net.Conn, password, filter string, handle func(*paho.Publish)) *paho.Client {
	client := paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(conn), OnPublishReceived: []func(paho.PublishReceived) (bool, error){
		func(received paho.PublishReceived) (bool, error) { handle(received.Packet); return true, nil },
	}})
	must(client.Connect(within(t), &paho.Connect{
		ClientID: "paho", KeepAlive: 60, PasswordFlag: password != "", Password: []byte(password), Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600))},
	}))
	t.Cleanup(func() { _ = client.Disconnect(&paho.Disconnect{}) })
	must(client.Subscribe(within(t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 1}}}))
	return client
}

func TestMosquittosClientAsksAndPahoAnswersOverTLS(t *testing.T) {
	t.Parallel()
	needTools(t, "mosquitto_rr")
	etc := t.TempDir()
	realCertify(t, etc)
	config, cert := filepath.Join(etc, "hearsay.toml"), filepath.Join(etc, "cert.pem")
	noError(t, os.WriteFile(config, []byte("mqtt = '127.0.0.1:0'\nmqtt-cert = 'cert.pem'\nmqtt-key = 'key.pem'\nmqtt-depth = 2\nmetrics = '127.0.0.1:0'"), 0o600))
	node := startNode(t, "--config", config)
	addr, roots := node.status().MQTT.Addr, x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(cert)))
	secret := strings.TrimSpace(node.run("token", "create", "shop", "--publish", "shop.7", "--subscribe", "shop.7"))
	requests := make(chan *paho.Publish, 1)
	client := startPaho(t, must(tls.Dial("tcp", addr, &tls.Config{RootCAs: roots})), secret, "shop/7/ask", func(p *paho.Publish) { requests <- p })

	host, port, _ := net.SplitHostPort(addr)
	asker := startProcess(t, exec.CommandContext(t.Context(), "mosquitto_rr", "-h", host, "-p", port, "--cafile", cert, "-u", "any", "-P", secret,
		"-t", "shop/7/ask", "-e", "shop/7/answer", "-m", "price?"))
	select {
	case request := <-requests:
		must(client.Publish(within(t), &paho.Publish{Topic: request.Properties.ResponseTopic, QoS: 2, Retain: true, Payload: []byte("0.40")}))
	case <-asker.exited:
	}
	sameLines(t, asker.wait(0)+node.run("get", "shop.7", "answer"), "0.40\n0.40\n")
	node.awaitStatus("the asker has gone", func(s hearsay.Status) bool { return s.MQTT.Sessions == 1 })
	realSays(t, node.run("status"), "1 client connected, 1 session; received 2, sent 2")
	realSays(t, realGet(t, regexp.MustCompile(`http://\S+/metrics`).FindString(node.stderr.String())), `hearsay_mqtt_messages_total{direction="in"} 2`)
	node.stop()
}

// mqttLink is one connection of a client that keeps its own state, as the standard asks, through a node's crashes.
type mqttLink struct {
	net.Conn
	in *bufio.Reader
}

func linkMQTT(t *testing.T, node *nodeProcess, id string) mqttLink {
	conn := must(net.Dial("tcp", node.status().MQTT.Addr))
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	l := mqttLink{conn, bufio.NewReader(conn)}
	l.send(&packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: id, Properties: &packets.Properties{SessionExpiryInterval: new(uint32(3600))}})
	if answer, ok := l.next().(*packets.Connack); !ok || answer.ReasonCode != 0 {
		t.Fatal("no CONNACK:", answer)
	}
	return l
}

// send leaves it to next to find that the node has gone.
func (l mqttLink) send(p io.WriterTo) { _, _ = p.WriteTo(l.Conn) }

// next returns nil once the node has gone.
func (l mqttLink) next() packets.Packet {
	if p, err := packets.ReadPacket(l.in); err == nil {
		return p.Content
	}
	return nil
}

// counter publishes the numbers from 0, and reuses its few packet IDs all the time.
type counter struct {
	qos byte
	// sent is how many it has begun, received how many have their PUBACK or PUBREC, and done how many are complete.
	sent, received, done int
}

// publish goes on until it has done total or the node has gone. It calls midway once, with messages in flight, when it has done that many.
func (c *counter) publish(l mqttLink, total, at int, midway func()) {
	const inFlight = 500
	id := func(n int) uint16 { return uint16(n%inFlight + 1) }
	out := bufio.NewWriter(l)
	send := func(n int, again bool) {
		_, _ = (&packets.Publish{Topic: "sales/till/1", Payload: []byte(strconv.Itoa(n)), QoS: c.qos, PacketID: id(n), Duplicate: again, Properties: &packets.Properties{}}).WriteTo(out)
	}
	for n := c.done; n < c.sent; n++ {
		if n < c.received {
			_, _ = (&packets.Pubrel{PacketID: id(n)}).WriteTo(out)
		} else {
			send(n, true)
		}
	}
	for c.done < total {
		for ; c.sent < min(total, c.done+inFlight); c.sent++ {
			send(c.sent, false)
		}
		if l.in.Buffered() == 0 {
			_ = out.Flush()
		}
		switch p := l.next().(type) {
		case *packets.Puback:
			c.received, c.done = c.received+1, c.done+1
		case *packets.Pubrec:
			c.received++
			_, _ = (&packets.Pubrel{PacketID: p.PacketID}).WriteTo(out)
			continue
		case *packets.Pubcomp:
			c.done++
		default:
			return
		}
		if c.done == at {
			midway()
		}
	}
}

func TestMQTTLosesNothingThroughAPartitionAndACrash(t *testing.T) {
	t.Parallel()
	total := scale(100_000, 10_000)
	office := startNode(t, anonymousMQTT...)
	wire := must(proxy.Open(t.Context(), proxy.Conditions{Target: proxy.Target(office.addrs)}))
	t.Cleanup(wire.Close)
	shop := startNode(t, append([]string{"--peer", wire.Multiaddr(office.status().ID)}, anonymousMQTT...)...)
	var next atomic.Int64
	startPaho(t, must(net.Dial("tcp", office.status().MQTT.Addr)), "", "sales/#", func(p *paho.Publish) {
		// A message that the crash kept from being acknowledged may come twice, as QoS 1 allows.
		if n := int64(must(strconv.Atoi(string(p.Payload)))); n == next.Load() {
			next.Add(1)
		} else if n > next.Load() && !t.Failed() {
			t.Errorf("%d came before %d", n, next.Load())
		}
	})
	till, link := &counter{qos: 1}, linkMQTT(t, shop, "till")
	till.publish(link, total/4, 0, nil)
	eventually(t, "the first have come", func() bool { return next.Load() > 0 })
	wire.Set(func(c *proxy.Conditions) { c.Cut = true })
	till.publish(link, total, total/2, shop.kill)
	shop.restart()
	till.publish(linkMQTT(t, shop, "till"), total, total*3/4, func() { wire.Set(func(c *proxy.Conditions) { c.Cut = false }) })
	eventually(t, "all have come", func() bool { return next.Load() == int64(total) || t.Failed() })
}

// receiver takes messages at QoS 2, and hands each over at its PUBREL, as Mosquitto's clients do.
type receiver struct {
	held map[uint16]string
	got  strings.Builder
}

func (r *receiver) receive(l mqttLink, last string) {
	for {
		switch p := l.next().(type) {
		case *packets.Publish:
			if _, again := r.held[p.PacketID]; !again {
				r.held[p.PacketID] = string(p.Payload)
			}
			l.send(&packets.Pubrec{PacketID: p.PacketID})
		case *packets.Pubrel:
			payload, has := r.held[p.PacketID]
			if delete(r.held, p.PacketID); has {
				fmt.Fprintln(&r.got, payload)
			}
			l.send(&packets.Pubcomp{PacketID: p.PacketID})
			if payload == last {
				return
			}
		default:
			return
		}
	}
}

func TestQoS2IsExactlyOnceThroughCrashes(t *testing.T) {
	t.Parallel()
	const crashes, each = 5, 1300
	node, total := startNode(t, anonymousMQTT...), (crashes+1)*each
	first := linkMQTT(t, node, "office")
	first.send(&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: "sales/#", QoS: 2}}, Properties: &packets.Properties{}})
	first.next()
	till, office := &counter{qos: 2}, &receiver{held: map[uint16]string{}}
	for round := range crashes + 1 {
		reading, ended := linkMQTT(t, node, "office"), make(chan struct{})
		go func() {
			defer close(ended)
			office.receive(reading, strconv.Itoa(total-1))
		}()
		if round == crashes {
			till.publish(linkMQTT(t, node, "till"), total, 0, nil)
			<-ended
			break
		}
		till.publish(linkMQTT(t, node, "till"), total, (round+1)*each, func() {
			// This waits for nothing. It moves the crash to another point of the node's work each time.
			time.AfterFunc(time.Duration(round)*time.Millisecond, node.kill)
		})
		<-ended
		<-node.exited
		node.restart()
	}
	var want strings.Builder
	for n := range total {
		fmt.Fprintln(&want, n)
	}
	sameLines(t, office.got.String(), want.String())
	sameLines(t, node.run("sub", "sales", "--from", "start", "--count", strconv.Itoa(total)), want.String())
}
