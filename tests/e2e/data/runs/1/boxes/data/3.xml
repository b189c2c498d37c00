<annotation>
<filename>3.png</filename>
<size><width>20</width><height>16</height></size>
<object><name>red</name><difficult>0</difficult><bndbox><xmin>4</xmin><ymin>2</ymin><xmax>13</xmax><ymax>12</ymax></bndbox></object>
</annotation>
