//! Finds an x86-64 function's frame pointer from its code, as the kernel does not tell a blocked thread's.
//!
//! ```text
//! push rbp
//! mov  rbp, rsp
//! push r14           8
//! push rbx           8
//! sub  rsp, 0x20    32      so at any call, rbp = rsp + 48
//! ```

/// How far the stack pointer is below the frame pointer once the prologue in `code` has run. `None` if there is no
/// prologue, or it aligns the stack.
pub fn frame_bytes(code: &[u8]) -> Option<u64> {
    const SET_FRAME_POINTER: [u8; 3] = [0x48, 0x89, 0xe5];
    // A quick way out may come before the prologue.
    let position = code.windows(SET_FRAME_POINTER.len()).position(|bytes| bytes == SET_FRAME_POINTER)?;
    let mut code = &code[position + SET_FRAME_POINTER.len()..];
    let mut total = 0;
    loop {
        let (length, bytes) = match *code {
            // push
            [0x50..=0x57, ..] => (1, 8),
            [0x41, 0x50..=0x57, ..] => (2, 8),
            // sub rsp, N; and add rsp, -128, which is shorter than its sub
            [0x48, 0x83, 0xec, bytes @ 0..0x80, ..] => (4, bytes.into()),
            [0x48, 0x83, 0xc4, 0x80, ..] => (4, 128),
            [0x48, 0x81, 0xec, a, b, c, d, ..] => (7, u32::from_le_bytes([a, b, c, d])),
            // A large frame touches each page, with mov [rsp], 0 or with or [rsp], 0.
            [0x48, 0xc7, 0x04, 0x24, 0, 0, 0, 0, ..] => (8, 0),
            [0x48, 0x83, 0x0c, 0x24, 0, ..] => (5, 0),
            // A larger one does so in a loop: mov r11, rsp; sub r11, N; and 20 bytes that take rsp to r11.
            [0x49, 0x89, 0xe3, 0x49, 0x81, 0xeb, a, b, c, d, ..] => (30, u32::from_le_bytes([a, b, c, d])),
            // and rsp, N
            [0x48, 0x81 | 0x83, 0xe4, ..] => return None,
            // GCC puts a mov or an xor of registers, or a mov of a number, between the pushes.
            [0x40..=0x4f, 0x31 | 0x89, 0xc0..=0xff, ..] => (3, 0),
            [0x31 | 0x89, 0xc0..=0xff, ..] => (2, 0),
            [0xb8..=0xbf, ..] => (5, 0),
            _ => return Some(total),
        };
        total += u64::from(bytes);
        code = code.get(length..)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(hex: &str) -> Option<u64> {
        let digits = hex.replace(' ', "");
        let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
        frame_bytes(&(0..digits.len()).step_by(2).map(byte).collect::<Vec<u8>>())
    }

    #[test]
    fn pushes_and_the_room_for_locals_add_up() {
        assert_eq!(of("55 4889e5 4156 53 4883ec20 e800000000"), Some(48));
        assert_eq!(of("85ff 7410 55 4889e5 4157 4989ff 53 89f3 4881ec00010000 e800000000"), Some(272));
    }

    #[test]
    fn a_frame_that_is_probed_page_by_page_counts_whole() {
        assert_eq!(of("55 4889e5 4881ec00100000 48c7042400000000 4883ec10 e8"), Some(0x1010));
        let in_a_loop = "55 4889e5 4989e3 4981eb00000100 4881ec00100000 48c7042400000000 4c39dc 75ec 4883ec10 e8";
        assert_eq!(of(in_a_loop), Some(0x10010));
    }

    #[test]
    fn a_frame_that_is_aligned_or_has_no_prologue_has_no_known_size() {
        assert_eq!(of("55 4889e5 53 4883e4c0 4883ec40"), None);
        assert_eq!(of("53 4883ec40 e8"), None);
    }
}
