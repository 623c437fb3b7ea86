// Package pb holds the Go form of the protocol's .proto files in spec/proto,
// and of stored.proto, which lays out what a node stores.
package pb

//go:generate go run ./generate . ../../../spec/proto .
