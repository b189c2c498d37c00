<annotation>
<filename>6.png</filename>
<size><width>20</width><height>16</height></size>
<object><name>blue</name><difficult>0</difficult><bndbox><xmin>7</xmin><ymin>2</ymin><xmax>16</xmax><ymax>12</ymax></bndbox></object>
</annotation>
