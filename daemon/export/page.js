// Draws the report with d3. Whatever a target named goes into the page as text, never as markup.
//
// Long tables are flat arrays, whose row 0 is a blank:
//   frames   name, file or library (both in `texts`), line
//   nodes    caller, frame: a tree of stacks, in which a caller comes first
//   lines    process, kind, node
//   changes  for each checkpoint: line, bytes, count, as differences from the checkpoint before
'use strict';

const data = JSON.parse(document.getElementById('data').textContent);
const {trace, texts, frames, nodes, lines} = data;
const MARGIN = {left: 76, right: 12};
const TABLE_ROWS = 25;
const state = {process: null, kind: 0, range: null, flame: null, focus: 0};

// --- Words

function formatSize(bytes) {
    let value = Math.abs(bytes) / 1024, unit = 0;
    for (; value >= 1023.95; unit++)
        value /= 1024;
    const text = Math.abs(bytes) < 1024 ? `${Math.round(Math.abs(bytes))} B` : `${value.toFixed(1)} ${'KMGTPE'[unit]}iB`;
    return bytes < 0 ? `-${text}` : text;
}

const formatCount = d3.format(',.0f');
const formatOf = isSize => isSize ? formatSize : formatCount;

function formatTime(seconds) {
    const whole = Math.floor(seconds);
    if (seconds < 120)
        return `${+seconds.toFixed(3)} s`;
    return seconds < 3600 ? `${Math.floor(whole / 60)} min ${whole % 60} s` : `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
}

// As estimate_error() in model/estimates.c. Over a range, what came and went adds to it.
function describeError(kind, bytes, count) {
    const {interval} = state.process, variance = Math.min(interval * Math.abs(bytes), 0.65 * interval ** 2 * (Math.abs(count) || Infinity));
    return kind.key === 'native' && interval > 1 ? ` (estimated, +/- ${state.range ? 'at least ' : ''}${formatSize(2 * Math.sqrt(variance + 3 * interval ** 2))})` : '';
}

function describeAmount(kind, bytes, count) {
    const things = `${formatCount(count)} ${kind.thing}${Math.abs(count) === 1 ? '' : 's'}`;
    return kind.hasBytes ? `${formatSize(bytes)} in ${things}${describeError(kind, bytes, count)}` : things;
}

// --- Stacks and tables

const callerOf = node => nodes[2 * node];
const nameIdOf = node => frames[3 * nodes[2 * node + 1]];

function appendFrame(parent, node) {
    const frame = 3 * nodes[2 * node + 1], place = texts[frames[frame + 1]], line = frames[frame + 2];
    parent.text(texts[frames[frame]]).append('span').attr('title', place).text(line ? `${place.split('/').pop()}:${line}` : place);
}

function appendStack(parent, node, most = Infinity) {
    const list = parent.append('ol').attr('class', 'stack');
    for (let shown = 0; node && shown < most; node = callerOf(node), shown++)
        appendFrame(list.append('li'), node);
    if (node)
        appendFoldedStack(parent, node);
}

function appendFoldedStack(parent, node) {
    const details = parent.append('details');
    const names = [node, callerOf(node), callerOf(callerOf(node))].filter(Boolean).map(each => texts[nameIdOf(each)]);
    details.append('summary').text(names.join(' < '));
    appendStack(details, node);
}

// A row is its cells' texts, and then a stack's node.
function drawTable(id, titles, rows) {
    const table = d3.select(`#${id}`).text('');
    d3.select(`#${id}-section`).property('hidden', id !== 'holders' && !rows.length);
    if (rows.length)
        table.append('tr').selectAll('th').data([...titles, 'Stack']).enter().append('th').text(String);
    for (const row of rows) {
        const line = table.append('tr');
        line.selectAll('td').data(row.slice(0, -1)).enter().append('td').text(String);
        appendFoldedStack(line.append('td'), row[row.length - 1]);
    }
}

// What each stack of a kind gained after checkpoint `from` and up to `to`, largest first.
function holdersBetween(kind, from, to) {
    const bytes = new Float64Array(lines.length / 3), counts = new Float64Array(lines.length / 3);
    for (const changes of data.changes.slice(from + 1, to + 1)) {
        for (let i = 0; i < changes.length; i += 3) {
            bytes[changes[i]] += changes[i + 1];
            counts[changes[i]] += changes[i + 2];
        }
    }
    const weights = trace.kinds[kind].hasBytes ? bytes : counts;
    return state.process.lines[kind]
        .filter(line => bytes[line] || counts[line])
        .map(line => ({node: lines[3 * line + 2], bytes: bytes[line], count: counts[line], weight: weights[line]}))
        .sort((a, b) => b.weight - a.weight);
}

const holdersInTheEnd = kind => holdersBetween(kind, -1, trace.checkpoints.length - 1);

// --- The flame graph, in which calls from different lines of one function are one frame

function buildFlame(holders) {
    const flame = {names: [0], parents: [0], weights: [0], children: [[]]};
    const boxOfNode = new Int32Array(nodes.length / 2), boxOfName = new Map();
    const boxOf = node => {
        if (!node || boxOfNode[node])
            return boxOfNode[node];
        const parent = boxOf(callerOf(node)), key = parent * texts.length + nameIdOf(node);
        if (!boxOfName.has(key)) {
            boxOfName.set(key, flame.names.length);
            (flame.children[parent] ??= []).push(flame.names.length);
            flame.names.push(nameIdOf(node));
            flame.parents.push(parent);
            flame.weights.push(0);
        }
        return boxOfNode[node] = boxOfName.get(key);
    };
    for (const holder of holders.filter(each => each.weight > 0)) {
        const box = boxOf(holder.node);
        flame.weights[box] += holder.weight;
    }
    for (let box = flame.names.length - 1; box > 0; box--)
        flame.weights[flame.parents[box]] += flame.weights[box];
    return flame;
}

// A blank leaf stands for what a frame holds itself, and for callees too narrow to be seen.
function layOutFlame(flame, focus) {
    const least = flame.weights[focus] / 1500;
    const childrenOf = ({box}) => {
        const shown = (flame.children[box] ?? []).filter(child => flame.weights[child] >= least)
            .map(child => ({box: child, weight: flame.weights[child]})).sort((a, b) => b.weight - a.weight);
        return shown.length ? [...shown, {box: -1, weight: flame.weights[box] - d3.sum(shown, child => child.weight)}] : null;
    };
    const boxes = d3.layout.partition().sort(null).children(childrenOf).value(each => each.weight)
        .nodes({box: focus, weight: flame.weights[focus]}).filter(each => each.box >= 0);
    const above = [];
    for (let box = focus; box;)
        above.unshift(box = flame.parents[box]);
    boxes.forEach(each => each.depth += above.length);
    return [...above.map((box, depth) => ({box, depth, x: 0, dx: 1, isAbove: true})), ...boxes];
}

// Which boxes match, and what they hold together, counting each stack once.
function searchFlame(flame) {
    const wanted = d3.select('#search').property('value').toLowerCase();
    const isWanted = texts.map(text => wanted !== '' && text.toLowerCase().includes(wanted));
    const isCovered = new Uint8Array(flame.names.length);
    let weight = 0;
    for (let box = 1; wanted && box < flame.names.length; box++) {
        const matches = isWanted[flame.names[box]], parent = flame.parents[box];
        weight += matches && !isCovered[parent] ? flame.weights[box] : 0;
        isCovered[box] = matches || isCovered[parent];
    }
    return {wanted, weight, matches: box => isWanted[flame.names[box]]};
}

function colourOf(name) {
    let hash = 7;
    for (const letter of name)
        hash = (hash * 31 + letter.charCodeAt(0)) % 9973;
    return name.startsWith('[') ? '#d5dae2' : d3.hsl(12 + hash % 38, 0.85, 0.68 + hash % 7 / 60);
}

function drawFlame() {
    const {flame, focus} = state, format = formatOf(trace.kinds[state.kind].hasBytes), search = searchFlame(flame);
    const share = weight => `${format(weight)} (${(100 * weight / (flame.weights[0] || 1)).toFixed(1)}%)`;
    const nameOf = box => box ? texts[flame.names[box]] : state.range ? '[all that grew]' : '[all]';
    const describe = ({box}) => `${nameOf(box)}: ${share(flame.weights[box])}`;
    const boxes = flame.weights[0] ? layOutFlame(flame, focus) : [];

    d3.select('#flame').text('').style('height', `${20 * ((d3.max(boxes, each => each.depth) ?? -1) + 1)}px`)
        .selectAll('div').data(boxes).enter().append('div')
        .style({left: each => `${100 * each.x}%`, width: each => `${100 * each.dx}%`, top: each => `${20 * each.depth}px`,
                background: each => colourOf(nameOf(each.box))})
        .classed({above: each => each.isAbove, match: each => search.matches(each.box)})
        .attr('title', describe).text(each => each.dx > 0.015 ? nameOf(each.box) : '')
        .on('mouseover', each => d3.select('#pointed').text(describe(each)))
        .on('click', each => zoomTo(each.box));
    d3.select('#found').text(search.wanted ? `Matches hold ${share(search.weight)}` : '');
    d3.select('#unzoom').property('disabled', !focus);
}

function zoomTo(box) {
    state.focus = box;
    drawFlame();
}

function drawHolders() {
    const kind = trace.kinds[state.kind], range = state.range;
    const holders = range ? holdersBetween(state.kind, ...range) : holdersInTheEnd(state.kind);
    const timeOf = checkpoint => formatTime(trace.checkpoints[checkpoint] ?? 0);
    const total = describeAmount(kind, d3.sum(holders, each => each.bytes), d3.sum(holders, each => each.count));

    d3.select('#holders-title').text(range ? `What grew from ${timeOf(range[0])} to ${timeOf(range[1])}` : 'Who holds it in the end');
    d3.select('#total').text(`${kind.title}${trace.isFiltered ? ', only the chosen frames' : ''}: ${range ? 'a net change of ' : ''}${total}`);
    d3.selectAll('#kinds button').attr('aria-pressed', each => each === state.kind);
    drawTable('holders', [range ? 'Grew by' : 'Holds'],
              holders.filter(each => each.weight > 0).slice(0, TABLE_ROWS).map(each => [describeAmount(kind, each.bytes, each.count), each.node]));
    state.flame = buildFlame(holders);
    zoomTo(0);
}

// --- Over time

function timeScale() {
    const {start, end, series} = state.process, width = d3.select('#main').property('clientWidth');
    return d3.scale.linear().domain([start, Math.max(end, series.times.at(-1) ?? 0, start + 0.001)]).range([MARGIN.left, width - MARGIN.right]);
}

function appendAxis(parent, axis, x, y) {
    parent.append('g').attr({class: 'axis', transform: `translate(${x},${y})`}).call(axis);
}

const timeAxis = x => d3.svg.axis().scale(x).ticks(Math.max(x.range()[1] / 140, 2)).tickFormat(formatTime);

// Those that can fill up are always drawn, and the rest if they move by a tenth.
function figuresToDraw() {
    const always = ['address_space_used_bytes', 'traced_live_bytes', 'java_heap_used_bytes'];
    const {figures} = state.process.series, has = key => figures.some(each => each.key === key);
    return figures.filter(({key, values}) => {
        const [low, high] = d3.extent(values);
        if (key.endsWith('_limit_bytes') || (key === 'native_heap_bytes' && has('traced_live_bytes')) || (key === 'resident_bytes' && has('anonymous_bytes')))
            return false;
        return high > 0 && (always.includes(key) || high - low > Math.max(high / 10, key.endsWith('_bytes') ? 4 << 20 : 20));
    });
}

function appendChart(svg, figure, x, top, height) {
    const {times, figures} = state.process.series, format = formatOf(figure.isSize);
    const limit = figures.find(each => each.key === figure.key.replace('_used_', '_limit_') && each !== figure)?.values.at(-1);
    const highest = d3.max(figure.values), showsLimit = limit < 10 * highest, last = figure.values.at(-1);
    const y = d3.scale.linear().domain([0, showsLimit ? Math.max(limit, highest) : highest]).range([top + height, top + 20]);
    const points = [...d3.zip(times, figure.values), [x.domain()[1], last]];
    const shape = maker => maker.interpolate('step-after').defined(point => point[1] !== null).x(point => x(point[0]));

    svg.append('path').attr({class: 'area', d: shape(d3.svg.area()).y0(y(0)).y1(point => y(point[1]))(points)});
    svg.append('path').attr({class: 'curve', d: shape(d3.svg.line()).y(point => y(point[1]))(points)});
    if (showsLimit)
        svg.append('path').attr({class: 'limit', d: `M${x.range()[0]},${y(limit)}H${x.range()[1]}`});
    svg.append('text').attr({x: MARGIN.left + 6, y: top + 15, 'font-weight': 600})
        .text(`${figure.title}${last === null ? '' : `: ${figure.isLowerBound ? 'at least ' : ''}${figure.key === 'traced_live_bytes' && state.process.interval > 1 ? 'an estimated ' : ''}${format(last)}`}${showsLimit ? ` of ${format(limit)}` : ''}`);
    appendAxis(svg, d3.svg.axis().scale(y).orient('left').tickValues(y.domain()).tickFormat(format), MARGIN.left, 0);
}

// The stacks are known at the checkpoints, so a selection goes to the nearest ones.
function select(brush, area, x) {
    const times = [Math.min(x.domain()[0], trace.checkpoints[0] - 1e-6), ...trace.checkpoints];
    const nearest = time => times.reduce((best, each, i) => Math.abs(each - time) < Math.abs(times[best] - time) ? i : best, 0);
    const [from, to] = brush.extent().map(nearest), ends = from < to ? [from, to] : to + 1 < times.length ? [from, to + 1] : [from - 1, to];

    state.range = brush.empty() ? null : ends.map(end => end - 1);
    if (state.range)
        area.call(brush.extent(ends.map(end => Math.min(Math.max(times[end], x.domain()[0]), x.domain()[1]))));
    drawHolders();
}

function drawTimeline() {
    const figures = figuresToDraw(), x = timeScale(), each = figures.length > 3 ? 70 : 96, height = Math.max(figures.length * each, 30);
    const svg = d3.select('#timeline').text('').attr({width: x.range()[1] + MARGIN.right, height: height + 26});
    const {list, count} = state.process.incidents;

    figures.forEach((figure, i) => appendChart(svg, figure, x, i * each, each));
    appendAxis(svg, timeAxis(x), 0, height);
    const area = svg.append('g').attr('class', 'brush'), brush = d3.svg.brush().x(x);
    if (state.range)
        brush.extent(state.range.map(checkpoint => trace.checkpoints[checkpoint] ?? x.domain()[0]));
    area.call(brush.on('brushend', () => select(brush, area, x))).selectAll('rect').attr('height', height);
    const marks = svg.selectAll('.incident').data(list).enter().append('g')
        .attr({class: incident => `incident ${incident.level}`, transform: incident => `translate(${x(incident.time)},0)`});
    marks.append('line').attr({y2: height, 'pointer-events': 'none'});
    // Each level has a row, or an exit would hide the error just before it.
    marks.append('circle').attr({r: 5, cy: incident => ({critical: 5, warning: 15}[incident.level] ?? 25)}).append('title').text(incident => incident.text);

    const table = d3.select('#incidents').text('');
    table.selectAll('tr').data(list).enter().append('tr').attr('class', incident => incident.level)
        .selectAll('td').data(incident => [formatTime(incident.time), incident.text]).enter().append('td').text(String);
    if (count > list.length)
        table.append('caption').attr('class', 'faint').text(`The first and the last of ${formatCount(count)}`);
}

const regionColour = d3.scale.ordinal().domain(Object.keys(trace.regions)).range([...d3.scale.category10().range(), '#333']);

function cellColour(cell) {
    if (cell.toUpperCase() in trace.regions)
        return cell in trace.regions ? regionColour(cell) : d3.interpolateRgb(regionColour(cell.toUpperCase()), '#fff')(0.55);
    return {':': '#d8dce2', '~': '#f0f2f5'}[cell] ?? '#fff';
}

function drawPicture() {
    const {pictures, isToScale, regions, largestGap} = state.process, x = timeScale(), height = 256, top = 8;
    const width = x.range()[1] - x.range()[0];

    d3.select('#picture-section').property('hidden', !pictures.length);
    if (!pictures.length)
        return;
    const canvas = d3.select('#picture canvas').attr({width, height: 512})
        .style({left: `${MARGIN.left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px`}).node().getContext('2d');
    for (const [time, cells] of pictures) {
        const left = time === pictures[0][0] && pictures.length === 1 ? 0 : Math.min(Math.floor(x(time)) - MARGIN.left, width - 4);
        canvas.clearRect(left, 0, width, 512);
        [...cells].forEach((cell, i) => {
            canvas.fillStyle = cellColour(cell);
            canvas.fillRect(left, 511 - i, width, 1);
        });
    }
    const svg = d3.select('#picture svg').text('').attr({width: x.range()[1] + MARGIN.right, height: top + height + 26});
    const y = d3.scale.linear().domain([0, 2 ** 32]).range([top + height, top]);
    appendAxis(svg, timeAxis(x), 0, top + height);
    appendAxis(svg, d3.svg.axis().scale(y).orient('left').tickValues(isToScale ? d3.range(5).map(i => i * 2 ** 30) : []).tickFormat(formatSize), MARGIN.left, 0);
    d3.select('#picture-note').text(`White is free, grey is mostly free, and a pale colour is reserved with no access. The largest gap in the end is ${formatSize(largestGap)}.` +
                                    (isToScale ? '' : ' Vast gaps are squeezed, so this is not to scale.'));
    const legend = d3.select('#legend').text('');
    for (const letter of Object.keys(regions).sort((a, b) => regions[b] - regions[a])) {
        legend.append('span').text(`${trace.regions[letter]} ${formatSize(regions[letter])}`).insert('i', function() { return this.firstChild; })
            .style('background', regionColour(letter));
        legend.append('wbr');
    }
}

// --- The page

function drawEndTables() {
    const {bitmaps, suspects} = state.process;
    const references = trace.kinds.flatMap((kind, index) => kind.hasBytes ? [] : holdersInTheEnd(index).slice(0, TABLE_ROWS).map(
        holder => [formatCount(holder.count), kind.key === 'jni_weak' ? 'weak' : 'global', holder.node]));

    drawTable('suspects', ['Kind', 'Growth'], suspects.map(each => [each.kind, each.text, each.node]));
    drawTable('references', ['References', 'Table'], references);
    drawTable('bitmaps', ['Bytes', 'Count', 'Each', 'Pixels'], bitmaps.map(each => [
        each.bytes === null ? 'unknown' : formatSize(each.bytes * each.count), formatCount(each.count),
        each.width ? `${each.width} x ${each.height}` : 'sides unknown', each.storage, each.node]));
}

function showProcess(process, kindKey) {
    const kinds = d3.range(trace.kinds.length).filter(kind => process.lines[kind].length);

    Object.assign(state, {process, range: null, kind: kinds.find(kind => trace.kinds[kind].key === kindKey) ?? kinds[0]});
    d3.select('#process').property('value', process.id);
    d3.select('#notes').text('').selectAll('p').data(process.notes).enter().append('p').text(note => `Note: ${note}`);
    d3.select('#kinds').text('').selectAll('button').data(kinds).enter().append('button')
        .attr('id', kind => `kind-${trace.kinds[kind].key}`).text(kind => trace.kinds[kind].title)
        .on('click', kind => {
            state.kind = kind;
            drawHolders();
        });
    state.kind ??= 0;
    drawTimeline();
    drawHolders();
    d3.select('#holders-section').property('hidden', !kinds.length);
    drawPicture();
    drawEndTables();
}

function drawVerdict() {
    const {level, headline, detail, blame, node, row} = data.verdict, verdict = d3.select('#verdict').attr('class', level);

    document.title = `${trace.file} - memtraced`;
    d3.select('#gaps').selectAll('p').data(trace.gaps).enter().append('p').text(gap => `Incomplete: ${gap}`);
    verdict.append('h1').text(headline);
    verdict.append('p').text(detail);
    if (blame) {
        verdict.append('p').append('b').text(row ? `No one stack is to blame. This (${row}) ${blame}` : `This stack ${blame}`);
        appendStack(verdict, node, 8);
    }
    d3.select('#about').text(`${trace.file}: ${formatTime(trace.seconds)} from ${new Date(1000 * trace.began).toUTCString()}, on Linux ${trace.kernel}`);
}

function start() {
    const byId = new Map(data.processes.map(process => [process.id, Object.assign(process, {lines: trace.kinds.map(() => [])})]));

    for (let line = 1; line < lines.length / 3; line++)
        byId.get(lines[3 * line]).lines[lines[3 * line + 1]].push(line);
    drawVerdict();
    if (!byId.size)
        return;
    d3.select('#main').property('hidden', false);
    d3.select('#process').on('change', function() { showProcess(byId.get(+this.value), trace.kinds[state.kind].key); })
        .selectAll('option').data(data.processes).enter().append('option').attr('value', process => process.id)
        .text(({name, pid, bits, ending}) => `${name} (pid ${pid}${bits ? `, ${bits}-bit` : ''}), ${ending}`);
    d3.select('#search').on('input', drawFlame);
    d3.select('#unzoom').on('click', () => zoomTo(0));
    d3.select(window).on('resize', () => {
        drawTimeline();
        drawPicture();
    });
    showProcess(byId.get(data.verdict.process), data.verdict.kind);
}

start();
