package record

// Codec is how package messages lends package wire what users must not have:
// decoding without verifying, and protobuf forms. It is set once, as messages is
// initialised, and has no type here because that package imports this one.
var Codec any
