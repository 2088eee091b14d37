package watcher

// nudge wakes the reader of a channel that has room for one, and does not wait.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// offer puts value in place of one that the reader has not taken. The channel has room for one, and one writer.
func offer[T any](newest chan T, value T) {
	select {
	case <-newest:
	default:
	}
	newest <- value
}
