package mqtt

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	paho "github.com/eclipse/paho.golang/packets"
)

// program finds one of Mosquitto's, or skips the test unless CI is set.
func program(t *testing.T, name string) string {
	for _, path := range []string{name, "/usr/sbin/" + name} {
		if found, err := exec.LookPath(path); err == nil {
			return found
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatal("this test needs", name)
	}
	t.Skip("this test needs", name)
	return ""
}

func startMosquitto(t *testing.T) *server {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	addr, config := free.Addr().(*net.TCPAddr), filepath.Join(t.TempDir(), "mosquitto.conf")
	_ = free.Close()
	if err := os.WriteFile(config, fmt.Appendf(nil, "listener %d 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n", addr.Port), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program(t, "mosquitto"), "-c", config)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	eventually(t, "Mosquitto listens", func() bool {
		probe, err := net.Dial("tcp", addr.String())
		return err == nil && probe.Close() == nil
	})
	return &server{t: t, addr: addr.String()}
}

// exchange is one run of a script, which notes all that a broker says.
type exchange struct {
	*server
	transcript strings.Builder
}

func (x *exchange) note(values ...any) { fmt.Fprintln(&x.transcript, values...) }

// read notes so many packets, and answers them as a client would. It leaves out packet IDs and reasons, which are a broker's own.
func (x *exchange) read(c *client, count int) {
	x.t.Helper()
	for range count {
		switch p := expect[paho.Packet](c).(type) {
		case *paho.Publish:
			has := p.Properties
			x.note("PUBLISH", p.Topic, string(p.Payload), p.QoS, p.Retain, p.Duplicate, has.ContentType, has.ResponseTopic, has.CorrelationData, has.User,
				valueOf(has.PayloadFormat), valueOf(has.SubscriptionIdentifier), has.MessageExpiry != nil)
			switch p.QoS {
			case 1:
				c.send(&paho.Puback{PacketID: p.PacketID})
			case 2:
				c.send(&paho.Pubrec{PacketID: p.PacketID})
				c.send(&paho.Pubcomp{PacketID: expect[*paho.Pubrel](c).PacketID})
			}
		case *paho.Suback:
			x.note("SUBACK", p.Reasons)
		case *paho.Unsuback:
			x.note("UNSUBACK", p.Reasons)
		default:
			x.note(fmt.Sprintf("%T", p))
		}
	}
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// subscribe reads the SUBACK and so many retained messages.
func (x *exchange) subscribe(c *client, options paho.SubOptions, retained int) {
	x.t.Helper()
	c.send(&paho.Subscribe{PacketID: 1, Subscriptions: []paho.SubOptions{options}, Properties: &paho.Properties{SubscriptionIdentifier: new(300)}})
	x.read(c, 1+retained)
}

// mosquittoClient runs one with a version of the protocol.
func (x *exchange) mosquittoClient(name, version string, args ...string) *exec.Cmd {
	host, port, _ := net.SplitHostPort(x.addr)
	return exec.CommandContext(x.t.Context(), program(x.t, name), append([]string{"-h", host, "-p", port, "-V", version}, args...)...)
}

func (x *exchange) run(name, version string, args ...string) {
	output, err := x.mosquittoClient(name, version, args...).CombinedOutput()
	x.note(string(output), err)
}

var scripts = map[string]func(x *exchange){
	"names and filters": func(x *exchange) {
		writer := x.connect("writer")
		for i, c := range []struct{ filter, misses, hits string }{
			{"a/+/c", "a/b/c/d", "a//c"}, {"a/#", "ab", "a"}, {"+/+", "$x/y", "/"}, {"$x/#", "x", "$x/y"},
			{"v1.2/a b/+", "v1/2/a b/c", "v1.2/a b/50%*>"}, {"caf\u00e9", "cafe\u0301", "caf\u00e9"}, {"#", "$x", "topic:z/"},
		} {
			reader := x.connect(fmt.Sprint("reader", i))
			x.subscribe(reader, paho.SubOptions{Topic: c.filter}, 0)
			writer.publish(c.misses, "no")
			writer.publish(c.hits, "yes")
			x.read(reader, 1)
		}
	},
	"every QoS": func(x *exchange) {
		writer := x.connect("writer")
		for granted := range byte(3) {
			reader := x.connect("reader" + fmt.Sprint(granted))
			x.subscribe(reader, paho.SubOptions{Topic: "q", QoS: granted}, 0)
			for qos := range byte(3) {
				writer.send(&paho.Publish{Topic: "q", QoS: qos, PacketID: 9, Properties: &paho.Properties{}})
				x.read(writer, min(int(qos), 1))
				if qos == 2 {
					writer.send(&paho.Pubrel{PacketID: 9})
					x.read(writer, 1)
				}
				x.read(reader, 1)
			}
			reader.leave()
		}
	},
	"retained messages and the options of a subscription": func(x *exchange) {
		c := x.connect("c")
		c.publish("r/gone", "1", retained)
		c.publish("r/gone", "", retained)
		c.publish("r", "2", retained)
		x.subscribe(c, paho.SubOptions{Topic: "r/#", QoS: 1, RetainHandling: 1}, 1)
		x.subscribe(c, paho.SubOptions{Topic: "r/#", QoS: 1, RetainHandling: 1}, 0)
		x.subscribe(c, paho.SubOptions{Topic: "r/#"}, 1)
		other := x.connect("other")
		other.publish("r", "3", retained)
		x.read(c, 1)
		c.send(&paho.Unsubscribe{PacketID: 2, Topics: []string{"r/#"}, Properties: &paho.Properties{}}) // or Mosquitto keeps the old options
		x.read(c, 1)
		x.subscribe(c, paho.SubOptions{Topic: "r/#", QoS: 1, RetainHandling: 2, RetainAsPublished: true, NoLocal: true}, 0)
		c.publish("r/own", "4")
		other.publish("r", "", retained)
		x.read(c, 1)
		x.subscribe(c, paho.SubOptions{Topic: "r/last"}, 0)
		c.send(&paho.Unsubscribe{PacketID: 2, Topics: []string{"r/#", "never"}, Properties: &paho.Properties{}})
		x.read(c, 1)
		other.publish("r", "5")
		other.publish("r/last", "6")
		x.read(c, 1)
	},
	"properties": func(x *exchange) {
		x.connect("writer").publish("p/x", "?", retained, func(p *paho.Publish) {
			p.Properties = &paho.Properties{
				PayloadFormat: new(byte(1)), MessageExpiry: new(uint32(60)), ContentType: "text/plain", ResponseTopic: "replies/7", CorrelationData: []byte{0, 255},
				User: []paho.User{{Key: "b", Value: "1"}, {Key: "a", Value: "2"}, {Key: "b", Value: "3"}},
			}
		})
		x.subscribe(x.connect("reader"), paho.SubOptions{Topic: "p/+", QoS: 1}, 1)
	},
	"sessions and wills": func(x *exchange) {
		reader := x.connect("reader", kept)
		x.subscribe(reader, paho.SubOptions{Topic: "s/#", QoS: 2}, 0)
		x.connect("writer").publish("s/1", "unacknowledged")
		reader.peek("s/1 unacknowledged")
		reader.leave()
		x.connect("polite", leaving("s/polite", 0)).leave()
		x.connect("writer2").publish("s/2", "while away")
		reader = x.connect("reader", kept)
		x.note(reader.connack.SessionPresent)
		x.read(reader, 2)
		_ = x.connect("rude", leaving("s/rude", 0)).Close()
		x.read(reader, 1)
		x.connect("asking", leaving("s/asking", 0)).send(&paho.Disconnect{ReasonCode: 4, Properties: &paho.Properties{}})
		x.read(reader, 1)
		reader.leave()
		x.note(x.connect("reader").connack.SessionPresent, x.connect("").connack.Properties.AssignedClientID != "")
	},
	"a shared subscription": func(x *exchange) {
		one, two, writer := x.connect("one", receiving(1)), x.connect("two"), x.connect("writer")
		x.subscribe(one, paho.SubOptions{Topic: "$share/g/jobs/+", QoS: 1}, 0)
		x.subscribe(two, paho.SubOptions{Topic: "$share/h/jobs/+", QoS: 1}, 0)
		writer.publish("jobs/1", "each group gets it")
		x.read(one, 1)
		x.read(two, 1)
	},
	"Mosquitto's clients": func(x *exchange) {
		for _, v := range []string{"mqttv311", "mqttv5"} {
			session := []string{"-c", "-i", v, "-q", "2", "-t", v + "/+/temp", "-F", "%t %p %q %r", "-W", "20"}
			x.run("mosquitto_sub", v, append(session, "-E")...)
			for _, qos := range []string{"1", "2"} {
				x.run("mosquitto_pub", v, "-t", v+"/7/temp", "-m", qos, "-q", qos, "-r")
				x.run("mosquitto_sub", v, "-t", v+"/#", "-q", "1", "-F", "%t %p %q %r", "-C", "1", "-W", "20")
			}
			x.run("mosquitto_sub", v, "-c", "-i", v, "-q", "2", "-t", "other", "-F", "%t %p %q %r", "-W", "20", "-C", "2")
		}
		x.connect("writer").publish("ready", "yes", retained)
		sub := x.mosquittoClient("mosquitto_sub", "mqttv311", "-t", "ready", "-t", "live", "-v", "-C", "2", "-W", "20")
		lines := bufio.NewReader(must(sub.StdoutPipe()))
		x.note(sub.Start(), must(lines.ReadString('\n')))
		x.run("mosquitto_pub", "mqttv311", "-t", "live", "-m", "at most once")
		x.note(string(must(io.ReadAll(lines))), sub.Wait())
	},
}

func TestMosquittoGivesTheSameResults(t *testing.T) {
	t.Parallel()
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			theirs, ours := &exchange{server: startMosquitto(t)}, &exchange{server: &startBroker(t, anyone).server}
			script(theirs)
			t.Logf("Mosquitto:\n%s", &theirs.transcript)
			script(ours)
			if ours.transcript.String() != theirs.transcript.String() {
				t.Errorf("Hearsay:\n%s", &ours.transcript)
			}
		})
	}
}
