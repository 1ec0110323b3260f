// Bars by day, stacked by series. The same figures follow as a table.
import { h } from '../dom.js'
import { fold, table } from '../widgets.js'

const colours = 5

/**
 * @param {string} title @param {string[]} days as YYYY-MM-DD
 * @param {{day: string, series: string, value: number}[]} points @param {(value: number) => string} say
 */
export function chart(title, days, points, say) {
  const sum = (/** @type {typeof points} */ some) => some.reduce((total, point) => total + point.value, 0)
  const bySeries = [...Map.groupBy(points, point => point.series)].sort(([, a], [, b]) => sum(b) - sum(a))
  if (bySeries.length > colours) bySeries.push(['Others', bySeries.splice(colours - 1).flatMap(([, some]) => some)])
  const on = (/** @type {string} */ day, some = points) => sum(some.filter(point => point.day === day))
  const top = Math.max(...days.map(day => on(day)))
  const short = (/** @type {string} */ day) => new Date(`${day}T12:00`).toLocaleDateString(undefined, { day: 'numeric', month: 'short' })
  const bars = days.map(day => h('div', { title: `${short(day)}: ${say(on(day))}` }, bySeries.map(([, some], i) => {
    const piece = h('i', { class: `series-${i}` })
    piece.style.height = `${100 * on(day, some) / top}%`
    return piece
  })))
  return h('figure', { class: 'panel chart' },
    h('figcaption', {}, h('span', { class: 'detail' }, title), h('strong', {}, say(sum(points)))),
    h('div', { class: 'detail' }, say(top)),
    h('div', { class: 'bars', role: 'img', 'aria-label': `${title}, by day` }, bars),
    h('div', { class: 'axis detail' }, h('span', {}, short(days[0])), h('span', {}, short(days[days.length - 1]))),
    h('ul', { class: 'legend' }, bySeries.map(([name, some], i) => h('li', {}, h('i', { class: `series-${i}` }), `${name} `, h('span', { class: 'detail' }, say(sum(some)))))),
    fold('As a table', () => table(title, ['Day', ...bySeries.map(([name]) => name)],
      days.filter(day => on(day)).map(day => [short(day), ...bySeries.map(([, some]) => say(on(day, some)))]))))
}
