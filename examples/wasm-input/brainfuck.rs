//! A Brainfuck interpreter, written with no thought of being specialized.
#![no_std]

#[link(wasm_import_module = "env")]
extern "C" {
    fn getchar() -> i32;
    fn putchar(byte: i32);
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

/// The position of the bracket that matches the one at `pc`.
fn partner(program: &[u8], mut pc: usize, step: isize) -> usize {
    let mut depth = 0;
    loop {
        match program[pc] {
            b'[' => depth += 1,
            b']' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return pc;
        }
        pc = pc.wrapping_add(step as usize);
    }
}

/// # Safety
/// `text` must point to `length` bytes.
#[no_mangle]
pub unsafe extern "C" fn run(text: *const u8, length: usize) {
    let program = core::slice::from_raw_parts(text, length);
    let mut tape = [0u8; 65536];
    let (mut pc, mut cell) = (0, 0usize);
    while pc < program.len() {
        match program[pc] {
            b'>' => cell = cell.wrapping_add(1),
            b'<' => cell = cell.wrapping_sub(1),
            b'+' => tape[cell] = tape[cell].wrapping_add(1),
            b'-' => tape[cell] = tape[cell].wrapping_sub(1),
            b'.' => putchar(tape[cell].into()),
            b',' => tape[cell] = getchar().max(0) as u8,
            b'[' if tape[cell] == 0 => pc = partner(program, pc, 1),
            b']' if tape[cell] != 0 => pc = partner(program, pc, -1),
            _ => {}
        }
        pc += 1;
    }
}
