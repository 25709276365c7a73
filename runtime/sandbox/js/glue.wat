;; Linked with QuickJS, so that a run is one call from the host and each request to the host is one call back.
;; Values are the handles of quickjs-rs; a function that returns -1 or 0 for one makes the guest throw.
(module
  (import "env" "__stack_pointer" (global $sp (mut i32)))
  (import "env" "__table_base" (global $table_base i32))
  (import "env" "memory" (memory 1))
  (import "env" "table" (table 1 funcref))

  ;; The host answers in an inbox: the sizes of a head and a body, then both if they fit. If not, we `collect` them.
  (import "host" "relay" (func $relay (param i32 i32 i32 i32 i32)))
  (import "host" "resolve" (func $resolve (param i32 i32 i32 i32) (result i32)))
  (import "host" "source" (func $source (param i32 i32) (result i32)))
  (import "host" "collect" (func $collect (param i32)))

  (import "qjs" "qjs_alloc" (func $try_alloc (param i32) (result i32)))
  (import "qjs" "qjs_free" (func $free (param i32 i32)))
  (import "qjs" "qjs_last_ptr" (func $last_ptr (result i32)))
  (import "qjs" "qjs_last_len" (func $last_len (result i32)))
  (import "qjs" "qjs_result_free" (func $last_free))
  (import "qjs" "get_string" (func $get_string (param i32) (result i32)))
  (import "qjs" "get_typed_array_buffer" (func $get_bytes (param i32 i32 i32 i32) (result i32)))
  (import "qjs" "get_bool" (func $get_bool (param i32 i32) (result i32)))
  (import "qjs" "new_bool" (func $new_bool (param i32) (result i32)))
  (import "qjs" "new_number" (func $new_number (param i64) (result i32)))
  (import "qjs" "new_string" (func $new_string (param i32 i32) (result i32)))
  (import "qjs" "new_uint8array" (func $new_bytes (param i32 i32 i32) (result i32)))
  (import "qjs" "new_from_json" (func $new_from_json (param i32 i32 i32) (result i32)))
  (import "qjs" "set_prop" (func $set_prop (param i32 i32 i32 i32) (result i32)))
  (import "qjs" "free_value" (func $free_value (param i32)))
  (import "qjs" "call_function" (func $call_function (param i32 i32 i32 i32 i32) (result i32)))
  (import "qjs" "run_gc" (func $run_gc))
  (import "qjs" "execute_pending_jobs" (func $run_jobs (result i32)))

  (func $push (param $size i32) (result i32)
    (global.set $sp (i32.sub (global.get $sp) (local.get $size)))
    (global.get $sp))

  (func $pop (param $size i32)
    (global.set $sp (i32.add (global.get $sp) (local.get $size))))

  (func $alloc (param $size i32) (result i32) (local $address i32)
    (if (i32.eqz (local.tee $address (call $try_alloc (local.get $size)))) (then unreachable))
    (local.get $address))

  ;; Makes the bytes of a string or a Uint8Array the "last" result. Any other value leaves that empty.
  (func $load (param $value i32)
    (call $last_free)
    (if (call $get_string (local.get $value))
      (then (drop (call $get_bytes (local.get $value) (i32.const 0) (i32.const 0) (i32.const 0))))))

  (func $bytes (param $address i32) (param $size i32) (result i32) (local $out i32)
    (local.set $out (call $push (i32.const 16)))
    (drop (call $new_bytes (local.get $address) (local.get $size) (local.get $out)))
    (call $pop (i32.const 16))
    (i32.load (local.get $out)))

  ;; Calls step(stage), then step(0) after each round of promise jobs until it returns false. Not zero if step threw.
  (func (export "drive") (param $step i32) (param $stage i32) (result i32) (local $frame i32) (local $status i32)
    (local.set $frame (call $push (i32.const 16)))
    (block $done
      (loop $next
        (i32.store (local.get $frame) (call $new_number (i64.reinterpret_f64 (f64.convert_i32_u (local.get $stage)))))
        (br_if $done (local.tee $status (call $call_function
          (local.get $step) (local.get $step) (local.get $frame) (i32.const 1) (i32.add (local.get $frame) (i32.const 4)))))
        (br_if $done (local.tee $status (call $get_bool
          (i32.load offset=4 (local.get $frame)) (i32.add (local.get $frame) (i32.const 8)))))
        (call $free_value (i32.load (local.get $frame)))
        (call $free_value (i32.load offset=4 (local.get $frame)))
        (br_if $done (i32.eqz (i32.load offset=8 (local.get $frame))))
        (loop $jobs (br_if $jobs (call $run_jobs)))
        (local.set $stage (i32.const 0))
        (br $next)))
    (call $pop (i32.const 16))
    (local.get $status))

  ;; quickjs-rs exports nothing for the next three jobs, so they use its layouts. A handle has its JSValue at 0 and its
  ;; JSRuntime at 16. That has malloc_size at 24, the threshold for collecting at 116, the rejection tracker and its
  ;; argument at 180 and 184, and the list of jobs at 188.

  ;; Reports rejections to step(-1, promise, reason, handled). Not zero if the layout is not the one above.
  (func (export "track_rejections") (param $step i32) (result i32) (local $runtime i32)
    (local.set $runtime (i32.load offset=16 (local.get $step)))
    (i32.store offset=180 (local.get $runtime) (global.get $table_base))
    (i32.store offset=184 (local.get $runtime) (local.get $step))
    (i32.ne (i32.load offset=188 (local.get $runtime)) (i32.add (local.get $runtime) (i32.const 188))))

  (func $borrowed (param $at i32) (param $like i32) (param $value i64) (result i32)
    (memory.copy (local.get $at) (local.get $like) (i32.const 24))
    (i64.store (local.get $at) (local.get $value))
    (local.get $at))

  (elem (global.get $table_base) $rejected)
  (func $rejected (param i32) (param $promise i64) (param $reason i64) (param $handled i32) (param $step i32) (local $at i32)
    (local.set $at (call $push (i32.const 128)))
    ;; A JSValue whose upper half is zero is a small integer.
    (i32.store (local.get $at) (call $borrowed (i32.add (local.get $at) (i32.const 32)) (local.get $step) (i64.const 0xffffffff)))
    (i32.store offset=4 (local.get $at) (call $borrowed (i32.add (local.get $at) (i32.const 56)) (local.get $step) (local.get $promise)))
    (i32.store offset=8 (local.get $at) (call $borrowed (i32.add (local.get $at) (i32.const 80)) (local.get $step) (local.get $reason)))
    (i32.store offset=12 (local.get $at)
      (call $borrowed (i32.add (local.get $at) (i32.const 104)) (local.get $step) (i64.extend_i32_u (local.get $handled))))
    (drop (call $call_function (local.get $step) (local.get $step) (local.get $at) (i32.const 4) (i32.add (local.get $at) (i32.const 16))))
    (call $free_value (i32.load offset=16 (local.get $at)))
    (call $pop (i32.const 128)))

  ;; Before a snapshot: collects, and leaves room, so that a short call neither walks the whole heap nor grows it.
  (func (export "settle") (param $step i32) (local $runtime i32)
    (call $run_gc)
    (call $free (call $alloc (i32.const 0x40000)) (i32.const 0x40000))
    (local.set $runtime (i32.load offset=16 (local.get $step)))
    (i32.store offset=116 (local.get $runtime) (i32.add (i32.load offset=24 (local.get $runtime)) (i32.const 0x10000))))

  ;; relay(head, body): the reply's head, parsed, with any body as its property "body".
  (func $request (param $head i32) (param $body i32) (result i32)
    (local $copy i32) (local $size i32) (local $inbox i32) (local $data i32) (local $reply i32)
    (call $load (local.get $head))
    (if (i32.eqz (local.tee $size (call $last_len))) (then (return (i32.const -1))))
    (memory.copy (local.tee $copy (call $alloc (local.get $size))) (call $last_ptr) (local.get $size))
    (call $load (local.get $body))
    (local.set $inbox (call $push (i32.const 4112)))
    (call $relay (local.get $copy) (local.get $size) (call $last_ptr) (call $last_len) (local.get $inbox))
    (call $free (local.get $copy) (local.get $size))
    (call $last_free)

    (local.set $head (i32.load (local.get $inbox)))
    (local.set $body (i32.load offset=4 (local.get $inbox)))
    (local.set $size (i32.add (local.get $head) (local.get $body)))
    (local.set $data (i32.add (local.get $inbox) (i32.const 8)))
    (if (i32.gt_u (local.get $size) (i32.const 4096))
      (then (call $collect (local.tee $data (call $alloc (local.get $size))))))
    (drop (call $new_from_json (local.get $data) (local.get $head) (local.get $inbox)))
    (local.set $reply (i32.load (local.get $inbox)))
    (if (local.get $body)
      (then
        (local.set $body (call $bytes (i32.add (local.get $data) (local.get $head)) (local.get $body)))
        (i32.store (local.get $inbox) (i32.const 0x79646f62)) ;; "body"
        (if (call $set_prop (local.get $reply) (local.get $inbox) (i32.const 4) (local.get $body)) (then unreachable))
        (call $free_value (local.get $body))))
    (if (i32.gt_u (local.get $size) (i32.const 4096)) (then (call $free (local.get $data) (local.get $size))))
    (call $pop (i32.const 4112))
    (local.get $reply))

  ;; Has the last result 16 digits in a row, or a digit, an "e" and three more: a number that a double may not hold?
  (func $has_long_number (result i32) (local $at i32) (local $end i32) (local $run i32) (local $byte i32)
    (local.set $end (i32.add (local.tee $at (call $last_ptr)) (call $last_len)))
    (loop $next
      (if (i32.eq (local.get $at) (local.get $end)) (then (return (i32.const 0))))
      (local.set $byte (i32.load8_u (local.get $at)))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (if (i32.lt_u (i32.sub (local.get $byte) (i32.const 48)) (i32.const 10))
        (then (local.set $run (i32.add (local.get $run) (i32.const 1))))
        (else
          (br_if $next (i32.eq (local.get $byte) (i32.const 43)))
          (local.set $run (select (i32.const 13) (i32.const 0)
            (i32.and (i32.ne (local.get $run) (i32.const 0)) (i32.eq (i32.or (local.get $byte) (i32.const 32)) (i32.const 101)))))))
      (br_if $next (i32.lt_u (local.get $run) (i32.const 16))))
    (i32.const 1))

  ;; The native functions, told apart by the first letter of their names.
  (func (export "host_call")
    (param $name i32) (param $length i32) (param $this i32) (param $count i32) (param $arguments i32) (result i32)
    (local $letter i32) (local $result i32)
    (if (i32.eqz (local.get $count)) (then (return (i32.const -1))))
    (local.set $letter (i32.load8_u (local.get $name)))
    (if (i32.eq (local.get $letter) (i32.const 114)) ;; relay
      (then
        (if (i32.ne (local.get $count) (i32.const 2)) (then (return (i32.const -1))))
        (return (call $request (i32.load (local.get $arguments)) (i32.load offset=4 (local.get $arguments))))))
    (call $load (i32.load (local.get $arguments)))
    (local.set $result
      (if (result i32) (i32.eq (local.get $letter) (i32.const 101)) ;; encode
        (then (call $bytes (call $last_ptr) (call $last_len)))
        (else
          (if (result i32) (i32.eq (local.get $letter) (i32.const 100)) ;; decode
            (then (call $new_string (call $last_ptr) (call $last_len)))
            (else (call $new_bool (call $has_long_number)))))))
    (call $last_free)
    (local.get $result))

  (func $text (param $size i32) (param $out i32) (result i32) (local $address i32)
    (i32.store (local.get $out) (local.get $size))
    (if (local.get $size) (then (call $collect (local.tee $address (call $alloc (local.get $size))))))
    (local.get $address))

  (func (export "host_module_normalize") (param i32 i32 i32 i32 i32) (result i32)
    (call $text (call $resolve (local.get 0) (local.get 1) (local.get 2) (local.get 3)) (local.get 4)))

  (func (export "host_module_load") (param i32 i32 i32) (result i32)
    (call $text (call $source (local.get 0) (local.get 1)) (local.get 2)))

  ;; Epochs do the interrupting, since they also reach loops in native code.
  (func (export "host_interrupt") (result i32) (i32.const 0))

  (func (export "environ_sizes_get") (param i32 i32) (result i32)
    (i32.store (local.get 0) (i32.const 0))
    (i32.store (local.get 1) (i32.const 0))
    (i32.const 0))

  ;; Only a panic writes, and it traps straight after.
  (func (export "fd_write") (param i32 i32 i32 i32) (result i32) (i32.const 8)))
