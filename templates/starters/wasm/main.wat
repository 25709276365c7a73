;; Prints {"greeting":"Hello!","to":ARGUMENTS}, where ARGUMENTS is what standard input holds.
(module
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 16) "{\"greeting\":\"Hello!\",\"to\":")
  (data (i32.const 48) "}")

  ;; Bytes 0 to 7 describe a buffer, and bytes 8 to 11 receive the count of bytes moved.
  (func $buffer (param $start i32) (param $length i32)
    (i32.store (i32.const 0) (local.get $start))
    (i32.store (i32.const 4) (local.get $length)))

  (func $print (param $start i32) (param $length i32)
    (call $buffer (local.get $start) (local.get $length))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))

  (func (export "_start")
    (call $print (i32.const 16) (i32.const 26))
    (loop $more
      (call $buffer (i32.const 64) (i32.const 4096))
      (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
      (if (i32.load (i32.const 8))
        (then
          (call $print (i32.const 64) (i32.load (i32.const 8)))
          (br $more))))
    (call $print (i32.const 48) (i32.const 1))))
