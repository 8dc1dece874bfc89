//! The 32-bit Mersenne Twister (MT19937), written so that whole blocks of words vectorise.

const WORDS: usize = 624;
/// How far ahead the recurrence reads.
const LAG: usize = 397;

/// A stream of random words. It is the same however it is cut into calls.
#[derive(Clone)]
pub(super) struct Twister {
    state: [u32; WORDS],
    used: usize,
}

impl Twister {
    pub fn new(seed: u32) -> Twister {
        let mut state = [seed; WORDS];
        for i in 1..WORDS {
            state[i] =
                (state[i - 1] ^ (state[i - 1] >> 30)).wrapping_mul(1_812_433_253).wrapping_add(i as u32);
        }
        Twister { state, used: WORDS }
    }

    /// Fills `words` with the next ones.
    #[inline(always)]
    pub fn fill(&mut self, mut words: &mut [u32]) {
        while !words.is_empty() {
            if self.used == WORDS {
                self.twist();
            }
            let (now, later) = words.split_at_mut(words.len().min(WORDS - self.used));
            for (word, &raw) in now.iter_mut().zip(&self.state[self.used..]) {
                *word = temper(raw);
            }
            self.used += now.len();
            words = later;
        }
    }

    #[inline(always)]
    fn twist(&mut self) {
        let state = &mut self.state;
        for i in 0..WORDS - LAG {
            state[i] = state[i + LAG] ^ mix(state[i], state[i + 1]);
        }
        for i in WORDS - LAG..WORDS - 1 {
            state[i] = state[i + LAG - WORDS] ^ mix(state[i], state[i + 1]);
        }
        state[WORDS - 1] = state[LAG - 1] ^ mix(state[WORDS - 1], state[0]);
        self.used = 0;
    }
}

#[inline(always)]
fn mix(upper: u32, lower: u32) -> u32 {
    let joined = (upper & 0x8000_0000) | (lower & 0x7fff_ffff);
    (joined >> 1) ^ ((lower & 1).wrapping_neg() & 0x9908_b0df)
}

#[inline(always)]
fn temper(mut word: u32) -> u32 {
    word ^= word >> 11;
    word ^= (word << 7) & 0x9d2c_5680;
    word ^= (word << 15) & 0xefc6_0000;
    word ^ (word >> 18)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ten_thousandth_word_is_the_one_that_the_cpp_standard_requires() {
        for piece in [1, 7, 624, 10_000] {
            let (mut twister, mut words) = (Twister::new(5489), vec![0; 10_000]);
            words.chunks_mut(piece).for_each(|words| twister.fill(words));
            assert_eq!(words[9_999], 4_123_659_995);
        }
    }
}
