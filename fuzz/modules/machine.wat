;; A dispatch loop, with memory, a table, a global, floats and vectors.
(module
  (import "env" "log" (func $log (param i64) (result i32)))
  (memory (export "memory") 1 4)
  (data (i32.const 16) "\00\01\02\03\01\04")
  (data $spare "spare")
  (table funcref (elem $twice $halve))
  (global $calls (mut i32) (i32.const 0))
  (func $twice (param i64) (result i64) (i64.shl (local.get 0) (i64.const 1)))
  (func $halve (param i64) (result i64)
    (i64.trunc_sat_f32_s (f32.mul (f32.convert_i64_u (local.get 0)) (f32.const 0.5))))
  (func (export "run") (param $x i64) (param $y f64) (result i64 f64) (local $pc i32)
    (loop $next
      (block $stop (block $copy (block $call (block $real (block $add
        (br_table $add $real $call $copy $stop
          (i32.load8_u offset=15 (local.tee $pc (i32.add (local.get $pc) (i32.const 1))))))
        (local.set $x (i64.rem_s (local.get $x) (i64.extend_i32_s (call $log (local.get $x)))))
        (br $next))
        (local.set $y (f64.min (f64.sqrt (local.get $y)) (f64.load offset=32 (local.get $pc))))
        (br $next))
        (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
        (local.set $x (call_indirect (param i64) (result i64) (local.get $x) (global.get $calls)))
        (br $next))
        (memory.init $spare (i32.const 40) (i32.const 0) (i32.const 5))
        (memory.copy (i32.const 33) (i32.const 40) (local.get $pc))
        (v128.store (i32.const 64) (i16x8.neg (i64x2.splat (local.get $x))))
        (br $next)))
    (local.get $x) (local.get $y)))
