package protocol

// WhenStored calls done once every acknowledgement made so far is stored, or has failed to be.
func (n *Node) WhenStored(done func(error)) { n.whenDurable(done) }
