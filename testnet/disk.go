package testnet

import (
	"fmt"

	"github.com/hearsay/hearsay/internal/storage/store/storetest"
)

// Disk is the state of a simulated disk.
type Disk int

// The states of a disk. After a crash it is Healthy.
const (
	Healthy Disk = iota
	// Full has too little room for new events. The node recovers when it has more.
	Full
	// Failing fails every write and sync. A node that met one stores nothing until it restarts.
	Failing
)

// SetDisk changes the state of the node's simulated disk.
func (n *Node) SetDisk(state Disk) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.disk == nil {
		return fmt.Errorf("%s has no simulated disk; start the network without Dir or InMemory", n.name)
	}
	if state != Healthy {
		n.net.works.disturb()
	}
	n.diskState = state
	n.noteState()
	n.disk.FailWrites(state == Failing)
	n.disk.FailSyncs(state == Failing)
	if state == Full {
		n.disk.SetFree(storetest.NearlyFull)
	} else {
		n.disk.SetFull(false)
	}
	return nil
}

// diskWith returns a simulated disk on which dir is durable, as the node makes it on the real one.
func diskWith(dir string) *storetest.Disk {
	disk := storetest.NewDisk()
	_ = disk.MkdirAll(dir, 0o700) // an empty, healthy disk cannot refuse
	return disk.PowerLoss(0, 100)
}
