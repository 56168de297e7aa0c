// A read-only table whose cells a function makes on demand, so that a large one costs only what is in view.
#pragma once

#include <QTableView>
#include <functional>

namespace parrotlet::window {

struct Cell {
    QString text;
    QString help;   ///< For a tooltip, and for screen readers.
    QColor colour;  ///< Optional; the cell is tinted with so much of it.
    double strength = 0;
};

struct GridContents {
    QStringList rows, columns;
    std::function<Cell(size_t row, size_t column)> cell;
};

class Grid : public QTableView {
public:
    Grid();

    void set_contents(GridContents contents);
    /// Makes it a heat map: square cells that fill the room there is, under headings that read upwards.
    void make_square();

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void fit_squares();

    class Model;
    Model* model_;
    bool is_square_ = false;
};

}  // namespace parrotlet::window
