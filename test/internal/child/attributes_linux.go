package child

import "syscall"

// attributes keep Ctrl-C for the parent, which stops its children in order, and end a child whose parent is killed.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
