// Package chans has the two sends that never wait, for channels with room for one value.
package chans

// Notify wakes the reader of a channel that has room for one, and does not wait.
func Notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// SendLatest puts value in place of one that the reader has not taken. The channel has room for one, and one writer.
func SendLatest[T any](newest chan T, value T) {
	select {
	case <-newest:
	default:
	}
	newest <- value
}
