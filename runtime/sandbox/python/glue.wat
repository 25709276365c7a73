;; The parts of libc that we replace without the host: those that allocate in the guest, or have nothing to do.
(module
  (import "env" "memory" (memory 1))
  (import "libc" "malloc" (func $malloc (param i32) (result i32)))
  (import "libc" "free" (func $free (param i32)))
  (import "host" "open" (func $open (param i32 i32 i32) (result i32)))
  (import "host" "close" (func $close (param i32) (result i32)))
  (import "host" "next_entry" (func $next_entry (param i32 i32) (result i32)))

  ;; A DIR is a descriptor, then room for one struct dirent.
  (func (export "opendir") (param $path i32) (result i32) (local $descriptor i32) (local $dir i32)
    (local.set $descriptor (call $open (local.get $path) (i32.const 0x04002000) (i32.const 0))) ;; O_RDONLY | O_DIRECTORY
    (if (i32.lt_s (local.get $descriptor) (i32.const 0)) (then (return (i32.const 0))))
    (if (i32.eqz (local.tee $dir (call $malloc (i32.const 1056)))) (then unreachable))
    (i32.store (local.get $dir) (local.get $descriptor))
    (local.get $dir))

  (func (export "readdir") (param $dir i32) (result i32)
    (call $next_entry (i32.load (local.get $dir)) (i32.add (local.get $dir) (i32.const 8))))

  (func (export "closedir") (param $dir i32) (result i32)
    (call $close (i32.load (local.get $dir)))
    (call $free (local.get $dir)))

  (func (export "isatty") (param i32) (result i32) (i32.const 0))
  (func (export "posix_fadvise") (param i32 i64 i64 i32) (result i32) (i32.const 0))
  (func (export "fsync") (param i32) (result i32) (i32.const 0))
  (func (export "fdatasync") (param i32) (result i32) (i32.const 0))
  (func (export "getaddrinfo") (param i32 i32 i32 i32) (result i32) (i32.const -4)) ;; EAI_FAIL
  (func (export "reset_adapter_state")))
