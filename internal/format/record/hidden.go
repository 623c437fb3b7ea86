package record

// Hidden holds data of a public record that users must not reach, such as the bytes that were
// signed. The record embeds it under an unexported name, which adds nothing to its API.
// An ordinary unexported field would not do: package wire must set the data too, when it
// rebuilds stored records without verifying them again.
type Hidden[T any] struct{ part T }

func (h *Hidden[T]) set(part T) { h.part = part }

func (h *Hidden[T]) get() *T { return &h.part } //nolint:unused // PartOf calls it, through a generic interface

// PartOf returns a pointer to the data in the Hidden that record embeds.
func PartOf[T any](record interface{ get() *T }) *T { return record.get() }

// Part returns a pointer to the data in h.
func Part[T any](h *Hidden[T]) *T { return &h.part }

// SetPart sets the data in the Hidden that record embeds.
func SetPart[T any](record interface{ set(T) }, part T) { record.set(part) }
