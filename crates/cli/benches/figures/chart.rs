//! Line charts, side by side in one SVG.

use std::fmt::Write;

const PANEL: (f64, f64) = (400.0, 290.0);
/// The plot's left, top, width and height in a panel. The rest of the width is for the lines' names.
const PLOT: (f64, f64, f64, f64) = (55.0, 50.0, 235.0, 190.0);
const COLOURS: [&str; 5] = ["#0969da", "#bc4c00", "#1a7f37", "#8250df", "#59636e"];

pub struct Panel {
    pub title: &'static str,
    pub across: &'static str,
    pub xs: Vec<f64>,
    pub lines: Vec<(&'static str, Vec<f64>)>,
}

impl Panel {
    fn draw(&self, svg: &mut String) -> std::fmt::Result {
        let most = |values: &mut dyn Iterator<Item = &f64>| values.copied().fold(f64::MIN_POSITIVE, f64::max);
        let (right, top) = (most(&mut self.xs.iter()), most(&mut self.lines.iter().flat_map(|line| &line.1)));
        let steps = [0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0];
        let step = steps.into_iter().find(|step| top <= 5.0 * step).unwrap_or(top / 5.0);
        let (rows, bottom) = ((top / step).ceil(), PLOT.1 + PLOT.3);
        let (x, y) = (
            |value: f64| PLOT.0 + PLOT.2 * value / right,
            |value: f64| bottom - PLOT.3 * value / (rows * step),
        );
        writeln!(svg, r#"<text x="20" y="28" font-weight="bold">{}</text>"#, self.title)?;
        for value in (0..=rows as u32).map(|row| (f64::from(row) * step * 100.0).round() / 100.0) {
            writeln!(svg, r##"<path d="M{} {:.0}h{}" stroke="#d1d9e0"/>"##, PLOT.0, y(value), PLOT.2)?;
            writeln!(
                svg,
                r#"<text x="{}" y="{:.0}" text-anchor="end">{value}</text>"#,
                PLOT.0 - 6.0,
                y(value) + 4.0
            )?;
        }
        for &value in &self.xs {
            writeln!(
                svg,
                r#"<text x="{:.0}" y="{}" text-anchor="middle">{value}</text>"#,
                x(value),
                bottom + 17.0
            )?;
        }
        writeln!(
            svg,
            r#"<text x="{:.0}" y="{}" text-anchor="middle">{}</text>"#,
            x(right / 2.0),
            bottom + 36.0,
            self.across
        )?;
        let mut lines: Vec<_> = self
            .lines
            .iter()
            .zip(COLOURS)
            .map(|((name, values), colour)| (y(*values.last().unwrap()), name, values, colour))
            .collect();
        lines.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut label_y = 0.0f64;
        for (end, name, values, colour) in lines {
            let points: Vec<_> = self
                .xs
                .iter()
                .zip(values)
                .map(|(&across, &value)| format!("{:.0},{:.0}", x(across), y(value)))
                .collect();
            label_y = (end + 4.0).max(label_y + 14.0);
            writeln!(
                svg,
                r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
                points.join(" ")
            )?;
            writeln!(
                svg,
                r#"<text x="{:.0}" y="{label_y:.0}" fill="{colour}">{name}</text>"#,
                x(right) + 6.0
            )?;
        }
        Ok(())
    }
}

/// Writes the chart into the folder that `CELLMESH_CHARTS` names, if it does.
pub fn write(name: &str, panels: &[Panel]) {
    let Some(folder) = std::env::var_os("CELLMESH_CHARTS") else { return };
    let (width, height, titles) =
        (PANEL.0 * panels.len() as f64, PANEL.1, Vec::from_iter(panels.iter().map(|it| it.title)).join("; "));
    // An image cannot know its page's colours, so it brings its own ground.
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>{titles}</title>
<rect width="{width}" height="{height}" rx="6" fill="#f6f8fa" stroke="#d1d9e0"/>
"##
    );
    for (place, panel) in panels.iter().enumerate() {
        svg += &format!("<g transform=\"translate({})\">\n", PANEL.0 * place as f64);
        panel.draw(&mut svg).unwrap();
        svg += "</g>\n";
    }
    std::fs::write(std::path::Path::new(&folder).join(name), svg + "</svg>\n").unwrap();
}
