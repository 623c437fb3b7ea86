package record

// Hidden is the part of a public record that users cannot reach, such as the bytes
// that were signed. The record embeds it under an unexported name, which adds nothing
// to its API. An ordinary unexported field would also keep out package wire, which
// rebuilds stored records without verifying them again.
type Hidden[T any] struct{ part T }

func (h *Hidden[T]) set(part T) { h.part = part }

// Part returns what h holds.
func Part[T any](h *Hidden[T]) *T { return &h.part }

// SetPart fills the Hidden that a record embeds.
func SetPart[T any](record interface{ set(T) }, part T) { record.set(part) }
