package cli

import "syscall"

// dieWithWorker has the kernel kill the command when the thread that started it ends, as it does if the worker is killed.
func dieWithWorker(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
