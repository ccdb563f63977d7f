//! Remembers something about recent sites, so that a record costs one comparison and no search.

const PLACES: usize = 512;

pub struct SiteCache<T>(Box<[Option<(u32, T)>; PLACES]>);

impl<T: Copy> SiteCache<T> {
    pub fn new() -> Self {
        Self(Box::new([None; PLACES]))
    }

    #[inline(always)]
    pub fn get(&mut self, site: u32, work_out: impl FnOnce() -> T) -> T {
        let place = &mut self.0[site as usize % PLACES];
        match *place {
            Some((known, value)) if known == site => value,
            _ => {
                let value = work_out();
                *place = Some((site, value));
                value
            }
        }
    }
}
