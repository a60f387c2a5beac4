//! Passwords within URLs.

use std::ops::Range;

use memchr::memmem;
use sayso_action::values::separates_pieces;

const LONGEST_LOGIN: usize = 512;

/// The password of each URL in `text`, in order.
pub fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    memmem::find_iter(text.as_bytes(), "://").filter_map(|scheme_end| {
        let start = scheme_end + "://".len();
        let belongs = |byte: &u8| !separates_pieces(*byte) && !b"/?#;&".contains(byte);
        let length = text.get(start..)?.bytes().take(LONGEST_LOGIN).take_while(belongs).count();
        let (login, _) = text.get(start..start + length)?.rsplit_once('@')?;
        let (user, password) = login.split_once(':')?;
        (!password.is_empty() && !password.starts_with('$')).then(|| start + user.len() + 1..start + login.len())
    })
}
