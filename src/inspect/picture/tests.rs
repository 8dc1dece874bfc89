use super::Subject;
use crate::base::Site;
use crate::inspect::{Call, Inspector, Named};
use crate::tensor::Tensor;

fn draw(inspector: Inspector, name: &str, as_svg: bool) -> String {
    let outer = Site(1).enter();
    let base = Tensor::from_slice(&[1i64, 2, 3], &[3]).unwrap();
    outer.enter();
    let wide = base.expand(&[2, 3]).unwrap();
    let both = [Named::new(name, &base), Named::new("wide", &wide)];
    let subject = Subject::Tensors(&both);
    if as_svg { inspector.svg(subject) } else { inspector.show(subject) }.unwrap()
}

#[test]
fn colour_adds_nothing_but_colour() {
    let colored = draw(Inspector { color: true, ..Inspector::default() }, "base", false);
    let after_code = |part: &str| part.split_once('m').map(|(_, text)| text.to_owned());
    let stripped: String = colored.split('\x1b').filter_map(after_code).collect();
    let lines = |text: &str| text.lines().map(|line| line.trim_end().to_owned()).collect::<Vec<_>>();
    assert!(colored.starts_with('\x1b'));
    assert_eq!(lines(&stripped), lines(&draw(Inspector::default(), "base", false)));
}

#[test]
fn names_and_places_stay_text_in_svg() {
    let locate = |_| Some(Call { place: "a&b<i>\0.rhai:1".into(), ..Call::default() });
    let svg = draw(Inspector { color: true, locate: &locate }, "</text><script>\u{ffff}", true);
    assert!(svg.contains("made at a&amp;b&lt;i&gt;\\u{0}.rhai:1;"), "{svg}");
    assert!(svg.contains(">&lt;/text&gt;&lt;script&gt;\\u{ffff}</text>"), "{svg}");
    assert!(!svg.contains("<script") && !svg.contains(['\0', '\x1b', '\u{ffff}']), "{svg}");
}
